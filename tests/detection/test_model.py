import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import scenes
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch.utils.data import default_collate

from sinospect import InputError, Model, ParallelBeam, fbp
from sinospect.defects import Detections
from sinospect.detection import devices
from sinospect.detection.features import Features
from sinospect.detection.model import PACKAGED
from sinospect.detection.model_file import ModelFile
from sinospect.detection.network import Architecture
from sinospect.detection.scoring import Scorer
from sinospect.detection.separation.paths import BLUR_PX, coarse_grid
from sinospect.training.refinement_batches import BatchBackprojection, refinement_example


@pytest.mark.parametrize("stem", [(1, 1), (4, 4), (1, 4)])
@pytest.mark.parametrize("skips", ["add", "concat"])
def test_a_saved_model_predicts_as_it_did(tmp_path, stem, skips):
    torch.manual_seed(0)
    shape = Architecture(
        widths=(4, 6), encoder=(1, 2), decoder=(1,), stem=stem, skips=skips, outputs="mask+paths"
    )
    model = Model(shape, Features(scale=100), trained_for={"radius_px": [3, 9]})
    model.network(torch.randn(2, 2, 32, 32))  # moves the normalisation's statistics
    (tmp_path / "model").write_bytes(model.to_bytes())
    loaded = Model.load(tmp_path / "model")

    scan = scenes.integrals([(5, 0, 20, 1)], scenes.degrees(37), 51), ParallelBeam.evenly(37, 51)
    before, after = model.eval().segment(*scan), loaded.segment(*scan)
    assert after.paths.shape == (2, 37, 51)
    np.testing.assert_allclose(after.paths, before.paths, atol=0.02)
    assert loaded.trained_for == {"radius_px": [3, 9]}


def test_scorers_are_stored_without_loss_and_read_without_torch(tmp_path):
    layer = np.random.default_rng(0).normal(size=(3, 1)).astype(np.float32)
    scorer = Scorer(("size", "depth"), np.array([[0, 1], [2, 3]], np.float32), (layer,))
    replace(ModelFile.read(PACKAGED), scorers={"mine": scorer}).save(tmp_path / "a")
    (tmp_path / "b").write_bytes(Model.load(tmp_path / "a").to_bytes())
    script = """
import sys
import time
from sinospect.detection.model_file import ModelFile

print(ModelFile.read("b").scorers["mine"]({"size": [1], "depth": [2]})[0], "torch" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.split() == [str(scorer({"size": [1], "depth": [2]})[0]), "False"]


def test_threads_that_wait_for_a_device_share_a_batch():
    def double(batch):
        sizes.append(len(batch))
        return 2 * batch

    sizes, items = [], [torch.full((2, 1 + k % 2), k) for k in range(6)]
    with ThreadPoolExecutor(6) as pool:
        with devices._TURN:  # the device is busy
            results = [pool.submit(devices.in_a_batch, double, item) for item in items]
            while len(devices._WAITING) < 6:
                time.sleep(0.001)
        assert all(torch.equal(r.result(), 2 * i) for r, i in zip(results, items, strict=True))
    assert sizes == [3, 3]


def test_a_device_that_is_not_there_is_refused():
    with pytest.raises(InputError, match="choose from cpu"):
        Model.load(PACKAGED, device="cuda:99")


def test_the_packaged_model_is_small_and_says_what_it_was_trained_for():
    assert PACKAGED.stat().st_size <= 3_000_000
    assert Model.load(PACKAGED).trained_for["data"]["family"]["radius_px"] == [3, 60]


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [(None, "not a sinospect model"), ({"sinospect": json.dumps({"format": 99})}, "upgrade")],
)
def test_other_safetensors_files_are_refused(tmp_path, metadata, cause):
    save_file({"weight": torch.zeros(1)}, tmp_path / "other", metadata)
    with pytest.raises(InputError, match=cause):
        Model.load(tmp_path / "other")


def test_a_damaged_model_is_refused(tmp_path):
    with safe_open(PACKAGED, "pt") as file:
        metadata = file.metadata()
    weights, huge = load_file(PACKAGED), json.loads(metadata["sinospect"])
    huge["architecture"]["widths"][0] = 10**6
    save_file(weights, tmp_path / "huge", {"sinospect": json.dumps(huge)})
    weights["network.head.bias"][0] = torch.nan
    save_file(weights, tmp_path / "diverged", metadata)
    for name, cause in (("huge", "widths=.* 1 to 2,048"), ("diverged", "its .* NaN")):
        with pytest.raises(InputError, match=f"{name}: {cause}"):
            Model.load(tmp_path / name)


def test_the_backprojection_in_training_is_the_one_in_use():
    geometry, features = (
        ParallelBeam.evenly(16, 96, arc=120, start=17),
        Features(views=16, columns=96),
    )
    paths = np.random.default_rng(0).random((2, *geometry.shape), dtype=np.float32)
    example = refinement_example(
        paths[0], geometry, geometry, Detections(geometry=geometry), features
    )
    batched = BatchBackprojection(96)(torch.from_numpy(paths)[None], default_collate([example]))
    grid, in_view = coarse_grid(geometry)
    expected = [fbp(lengths, geometry, grid, BLUR_PX) * in_view for lengths in paths]
    np.testing.assert_allclose(batched[0, 1:], expected, atol=1e-4)
