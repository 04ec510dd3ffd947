"""One scene, saved as instruments save it."""

import json
import re
from pathlib import Path

import h5py
import numpy as np
import pytest
import scenes
import scipy.io
import tifffile

from sinospect import Limits, detect
from sinospect.scans import projections as reading

ANGLES, COLUMNS, CENTER = scenes.degrees(120), 300, 153.4
DISCS = [(-40, 35, 14, -1.0), (55, -20, 9, 1.5)]
INTEGRALS = scenes.integrals([(0, 0, 125, 1.0), *DISCS], ANGLES, COLUMNS, CENTER) / 200
RNG = np.random.default_rng(0)
BEAM = 30_000 * RNG.uniform(0.7, 1.0, (2, COLUMNS)) * np.linspace(0.6, 1, COLUMNS)
OFFSET = RNG.uniform(300, 900, (2, COLUMNS))
DATA, FLATS, DARKS = (
    RNG.poisson(mean + OFFSET).astype(np.uint16)
    for mean in (BEAM * np.exp(-INTEGRALS[:, None]), [BEAM] * 6, np.zeros((3, 2, COLUMNS)))
)


def save_frames(pattern, frames):
    Path(pattern).parent.mkdir(exist_ok=True)
    for number, frame in enumerate(frames):
        tifffile.imwrite(pattern.format(number), frame)


def folder():
    save_frames("scan/proj_{}.tif", DATA)
    save_frames("scan/ob_{:03d}.tif", FLATS)
    save_frames("scan/dc_{:03d}.tif", DARKS)
    tifffile.imwrite("scan/preview.tif", np.zeros((9, 9), np.uint8))
    for stray in ("Thumbs.db", "._proj_1.tif", "log.txt"):
        Path("scan", stray).write_text("stray")
    return "scan", "--angles", "0:180"


def patterns():
    for name, frames in (("a", DATA), ("b", FLATS), ("c", DARKS)):
        save_frames(f"scan/{name}{{}}.tiff", frames)
    return "scan", "--angles", "0:180", "--flats", "scan/b*", "--darks", "c*.tiff"


def with_a_gap():
    options = folder()
    for number in (20, 21, 22, 70):
        Path(f"scan/proj_{number}.tif").unlink()
    return options


def stacks():
    for name, frames in (("scan", DATA[::-1]), ("flats", FLATS), ("darks", DARKS)):
        tifffile.imwrite(f"{name}.tif", frames, photometric="minisblack", compression="zlib")
    Path("angles.csv").write_text(
        "".join(f"{k};{a:.1f}\r\n" for k, a in enumerate(ANGLES[::-1])).replace(".", ",")
    )
    return "scan.tif", "--angles", "angles.csv", "--flats", "flats.tif", "--darks", "darks.tif"


def sinogram_stack():
    np.save("scan.npy", DATA.swapaxes(0, 1))
    np.save("flat.npy", FLATS.mean(axis=0))
    np.save("dark.npy", DARKS)
    return (
        "scan.npy",
        "--angles",
        "0:180",
        "--flats",
        "flat.npy",
        "--darks",
        "dark.npy",
        "--transpose",
    )


def data_exchange():
    with h5py.File("scan.h5", "w") as file:
        for name, array in (("data", DATA), ("data_white", FLATS), ("data_dark", DARKS)):
            file[f"exchange/{name}"] = array
        file["exchange/theta"] = np.deg2rad(ANGLES)
        file["exchange/theta"].attrs["units"] = "rad"
    return ("scan.h5",)


def nexus():
    with h5py.File("frames.h5", "w") as file:
        file["data"] = np.concatenate([DARKS, FLATS[:3], DATA, FLATS[3:]])
    with h5py.File("scan.nxs", "w") as file:
        detector = file.create_group("entry/instrument/detector")
        detector["data"] = h5py.ExternalLink("frames.h5", "/data")
        detector["broken"] = h5py.ExternalLink("gone.h5", "/data")
        detector["image_key"] = np.repeat([2, 1, 0, 1], [3, 3, len(DATA), 3])
        file["entry/sample/rotation_angle"] = np.r_[[0] * 6, ANGLES, [180] * 3]
    return ("scan.nxs",)


def helsinki():
    angles = np.linspace(0, 360, 241)
    sinogram = scenes.integrals([(0, 0, 125, 1.0), *DISCS], angles, COLUMNS, CENTER, source_px=800)
    distances = {"distanceSourceOrigin": 80.0, "distanceSourceDetector": 160.0}
    parameters = {"angles": angles, "pixelSize": 0.05, "pixelSizePost": 0.2, **distances}
    scipy.io.savemat("scan.mat", {"CtDataFull": {"sinogram": sinogram, "parameters": parameters}})
    return ("scan.mat",)


def result():
    return json.loads(Path("out/result.json").read_text())["scans"][0]


@pytest.mark.parametrize(
    "form", [folder, patterns, with_a_gap, stacks, sinogram_stack, data_exchange, nexus, helsinki]
)
def test_every_form_gives_the_same_defects(cli, form):
    finished = cli("detect", *form(), "-o", "out")
    assert finished.status == 0
    found = scenes.read_rows("out/defects.csv")
    for row in found:
        row["radius_px"] = np.sqrt(float(row["area_px2"]) / np.pi)
    scenes.assert_found(found, DISCS, px=0.25)
    assert ("gap after proj_19.tif, proj_69.tif" in finished.out) == (form is with_a_gap)
    if form is helsinki:
        assert float(found[0]["x_mm"]) == pytest.approx(-4.0, abs=0.03)


def test_an_option_overrides_the_file(cli):
    assert cli("detect", *data_exchange(), "--angles", "90:270", "-o", "out").status == 0
    assert float(scenes.read_rows("out/defects.csv")[0]["x_px"]) == pytest.approx(-35, abs=0.3)


def test_reconstruct_uses_the_same_coordinates(cli):
    assert cli("reconstruct", *data_exchange(), "-o", "out").status == 0
    slices = tifffile.imread("out/slices.tif") * 200
    assert slices.shape == (2, COLUMNS, COLUMNS)
    void = np.argwhere(slices[0, 90:140, 85:135] < 0.5).mean(axis=0) + np.array([90, 85])
    np.testing.assert_allclose(void, (149.5 - 35, 149.5 - 40), atol=0.3)
    assert slices[:, 140:160, 140:160].mean() == pytest.approx(1, abs=0.02)


def test_mistakes_with_folders_and_flats_are_named(cli):
    options = (*folder(), "-o", "out")
    assert cli("detect", *options, "--flats", "nothing*").refused("matches no file")
    assert cli("detect", *options, "--flats", "preview.tif").refused("flats", "shape")
    assert cli("detect", *options, "--flats", "dc_*", "--darks", "ob_*").refused("no brighter")
    assert cli("detect", *options, "--source-axis", "80").refused("--source-detector")
    Path("scan/proj_7.tif").write_bytes(Path("scan/proj_7.tif").read_bytes()[:300])
    assert cli("detect", *options).refused("proj_7.tif")
    save_frames("scan/other_{}.tif", DATA)
    assert cli("detect", *options).refused("two series")


@pytest.mark.parametrize("subtracted_first", [False, True])
def test_counts_below_the_dark_do_not_wrap_round(subtracted_first):
    discs = [(55, -20, 9, 140.0)]
    rng = np.random.default_rng(1)
    mean = 20_000 * np.exp(-scenes.integrals([(0, 0, 125, 1.0), *discs], ANGLES, COLUMNS) / 250)
    data, dark = rng.poisson(mean + 100).astype(np.uint16), np.full(COLUMNS, 100, np.uint16)
    assert (data < dark).sum() > 100
    found = detect(data - dark, ANGLES) if subtracted_first else detect(data, ANGLES, darks=dark)
    scenes.assert_found(found.defects, discs, radius=0.15)


BALLS = [(-40, 35, 14.0, 9, -1.0), (55, -20, 22.5, 6, 2.0)]


@pytest.fixture(scope="module")
def projections():
    """36 rows of a rod with two balls in it, the top 3 of them above the rod."""
    layers = []
    for z in range(36):
        cuts = [(x, y, np.sqrt(max(r**2 - (z - at) ** 2, 0)), mu) for x, y, at, r, mu in BALLS]
        layers.append(scenes.integrals([(0, 0, 100, z > 2), *cuts], ANGLES[::2], 224))
    return scenes.counts(np.stack(layers, axis=1))


def test_sections_join_into_balls(cli, projections, monkeypatch):
    monkeypatch.setattr(reading, "_MOST_BYTES_IN_MEMORY", 0)  # as for a scan of many GB
    np.save("scan.npy", projections)
    options = ("--angles", "0:180", "--pixel-size", "0.1", "--save-masks", "-o", "out")
    assert cli("detect", "scan.npy", *options, "--max-diameter", "1.5").status == 4
    assert result()["verdict"] == "fail"
    said = re.search(r"Fail: a diameter of (\S+) mm", Path("out/report.html").read_text())
    assert float(said[1]) == pytest.approx(1.8, abs=0.1)

    found = scenes.read_rows("out/defects.csv")
    scenes.assert_found(found, [(x, y, r, mu) for x, y, _, r, mu in BALLS], radius=0.04)
    for row, (_, _, z, radius, _) in zip(found, BALLS, strict=True):
        assert float(row["z_px"]) == pytest.approx(z, abs=0.3)
        assert float(row["volume_mm3"]) == pytest.approx(4.18879e-3 * radius**3, rel=0.12)
        assert float(row["height_px"]) == pytest.approx(2 * radius, abs=2)
        assert float(row["sphericity"]) > 0.95
    mask = tifffile.imread("out/scan_mask.tif")
    true = scenes.integrals([(-40, 35, 9, 1)], ANGLES[::2], 224) > 0
    assert mask.shape == projections.shape
    assert (mask[:, 14] != true).sum() < 0.08 * true.sum()


def test_a_part_with_rows_left_out_never_passes(projections):
    limits = Limits(max_diameter="30px", max_count=2)
    assert limits.judge(detect(projections[:, 10:14], ANGLES[::2])).outcome == "pass"
    some = detect(projections, ANGLES[::2], rows=slice(10, 14))
    assert limits.judge(some).outcome == "incomplete"
    assert Limits(max_count=0).judge(some).outcome == "fail"

    dead = projections[:, 10:14].copy()
    dead[:, 2] = 0
    assert detect(dead, ANGLES[::2]).unread_rows == (2,)


def test_projections_are_undistorted_first(cli):
    from sinospect import calibrate

    def bend(column):
        return column + 6 * ((column - 149.5) / 150) ** 3

    x, y = np.meshgrid(np.arange(-7, 8) * 20 + 149.5, np.arange(-3, 4) * 20 + 63.0)
    points = np.c_[bend(x).ravel(), y.ravel()]
    calibration = calibrate(points, method="polynomial", shape=(128, COLUMNS)).calibration
    calibration.save("cal.json")
    true_x = 60 * calibration.pitch_px / 20  # the corrected image keeps the plate's mean pitch
    discs, columns = [(0, 0, 140, 1.0), (60, 20, 9, -1.0)], np.arange(COLUMNS)
    bent = [
        np.interp(columns, bend(columns), view) for view in scenes.integrals(discs, ANGLES, COLUMNS)
    ]
    np.save("scan.npy", np.repeat(np.array(bent, dtype=np.float32)[:, None], 128, axis=1))
    options = ("scan.npy", "--angles", "0:180", "--rows", "63:65", "--overwrite", "-o", "out")
    errors = []
    for more in ((), ("--calibration", "cal.json")):
        assert cli("detect", *options, *more).status == 0
        errors.append(abs(float(scenes.read_rows("out/defects.csv")[0]["x_px"]) - true_x))
    assert errors[1] < 0.15 < 0.4 < errors[0]


def test_finetuning_plants_defects_in_sound_scans(cli):
    Path("sound").mkdir()
    for number in range(3):
        np.save(
            f"sound/{number}.npy",
            scenes.counts(scenes.integrals([(9, 4, 170 + number, 1)], ANGLES)),
        )
    data = ("data.root=sound", "data.angles=0:180", "data.radius_px=[6,15]")
    small = ("training.steps=2", "training.batch_size=1", "sizes={val:1,test:6,clean:1}")
    assert cli("run", "experiment=finetune", *data, *small, "output_dir=a").status == 0
    metrics = json.loads(Path("a/metrics.json").read_text())
    assert metrics["pod"]["hits"] >= 10
    assert metrics["defect_recall"] > 0.85
    assert metrics["false_calls_per_clean_scan"] == 0
    options = ("--angles", "0:180", "--model", "a/model.safetensors", "-o", "out")
    assert cli("detect", "sound/0.npy", *options).status == 0
