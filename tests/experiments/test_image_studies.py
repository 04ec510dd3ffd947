import json
from pathlib import Path

import numpy as np
from PIL import Image

from sinospect.simulation.abdomens import organ_slice

SHORT = ("experiment=mist", "study.radii=[4,9]", "study.iterations=[1]", "output_dir=out")


def metrics():
    return json.loads(Path("out/metrics.json").read_text())


def test_mist_on_simulated_slices(cli):
    assert cli("run", *SHORT, "study.simulated=2", "study.size=96").status == 0
    methods = metrics()["methods"]
    assert len(methods) == 7
    assert methods["default"]["dice"] > max(0.85, methods["blind ellipse"]["dice"])
    assert [row["radius"] for row in metrics()["sweeps"]["radius"]] == [4, 9]


def test_mist_on_a_folder(cli):
    image, mask = organ_slice(np.random.default_rng(1), 96)
    for kind in ("images", "masks"):
        Path("set/liver", kind).mkdir(parents=True)
    assert cli("run", *SHORT, "data.root=set").refused("images/ and masks/")
    Image.fromarray(image).save("set/liver/images/a.jpg")
    assert cli("run", *SHORT, "data.root=set").refused("a.jpg", "no mask")
    Image.fromarray(mask).save("set/liver/masks/a.png")
    assert cli("run", *SHORT, "data.root=set").status == 0
    assert metrics()["methods"]["default"]["dice_liver"] > 0.8


def test_correction_brings_defects_back_to_their_places(cli):
    small = ("study.size=256", "study.pitch_px=24", "study.views=128", "study.bump_sigma_px=24")
    assert cli("run", "experiment=distortion", *small, "output_dir=out").status == 0
    for errors in metrics()["second_plate_rms_px"].values():
        assert errors["default"] < errors["uncorrected"] / 4
    defects = metrics()["defects"]
    assert defects["corrected"]["mean_px"] < defects["distorted"]["mean_px"] / 2
