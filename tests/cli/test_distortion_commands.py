import json
import subprocess
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
import tifffile
from pictures import write_dicom
from PIL import Image

from sinospect.classical.distortion.calibration import Calibration
from sinospect.simulation.plates import Intensifier, Plate

IMAGE = np.random.default_rng(0).integers(0, 60_000, (30, 40), dtype=np.uint16)
STACK = np.stack([IMAGE // k for k in range(1, 6)])
COLOUR = np.dstack(STACK[:3])
BYTES = (COLOUR >> 8).astype(np.uint8)


@pytest.fixture
def shift(cli):
    """The options for a calibration that samples two columns to the right."""
    shifts = np.stack([np.full((4, 4), 2.0), np.zeros((4, 4))])
    parts = {"covered": np.zeros((3, 2)), "pitch_px": 5, "method": "spline"}
    Calibration(shape=IMAGE.shape, shifts=shifts, **parts).save("shift.json")
    return "--calibration", "shift.json", "-o", "out"


def result_in(folder):
    return json.loads(Path(folder, "result.json").read_text())


def test_an_image_and_the_csv_of_its_dots_calibrate_alike(cli):
    seen = Intensifier(size=200, bump_px=0).seen()
    tifffile.imwrite("grid.tif", Plate(pitch_px=18).image(seen, np.random.default_rng(0)))
    assert "large hole" in cli("calibrate", "grid.tif", "--method", "spline", "-o", "a").out
    text = Path("a/dots.csv").read_text().replace(",", ";").replace(".", ",")
    Path("dots.csv").write_text(f"Plate 7\n\n{text.upper()}", encoding="utf-8-sig")
    options = "--method", "spline", "--size", "200x200", "-o", "b"
    assert "large hole" in cli("calibrate", "dots.csv", *options).out
    maps = [Calibration.load(f"{folder}/calibration.json").source_map() for folder in "ab"]
    assert np.abs(np.subtract(*maps))[:, 40:-40, 40:-40].max() < 0.05
    assert result_in("a")["held_out_rms_px"] < 0.1
    assert Path("a/report.html").read_text(encoding="utf-8").count("<img") == 6


def test_what_is_no_grid_is_refused(cli):
    tifffile.imwrite("noise.tif", IMAGE)
    Path("few.csv").write_text("x,y\n1,2\n")
    Path("word.csv").write_text("x,y\n1,two\n")
    assert cli("calibrate", "noise.tif").refused("noise.tif", "no grid")
    assert cli("calibrate", "few.csv").refused("few.csv", "16")
    assert cli("calibrate", "word.csv").refused("line 2", "two")
    assert not Path("sinospect-calibrate").exists()


def write_png(path, pixels):
    Path(path).write_bytes(imagecodecs.png_encode(pixels))


def write_imagej(path, pixels):
    tifffile.imwrite(path, pixels, imagej=True, truncate=True, metadata={"unit": "um"})


@pytest.mark.parametrize(
    ("name", "pixels", "write", "read"),
    [
        ("one.tif", IMAGE, tifffile.imwrite, tifffile.imread),
        ("stack.tif", STACK.astype("f4"), tifffile.imwrite, tifffile.imread),
        ("imagej.tif", STACK, write_imagej, tifffile.imread),
        ("colour.tif", COLOUR, tifffile.imwrite, tifffile.imread),
        ("stack.npy", STACK.astype("i4"), np.save, np.load),
        ("colour.npy", COLOUR, np.save, np.load),
        ("deep.png", IMAGE, write_png, imagecodecs.imread),
        ("colour.png", COLOUR, write_png, imagecodecs.imread),
        ("colour.bmp", BYTES, lambda p, a: Image.fromarray(a).save(p), imagecodecs.imread),
        ("frames.dcm", STACK, write_dicom, pydicom.pixels.pixel_array),
    ],
)
def test_each_file_keeps_its_name_and_type(cli, shift, name, pixels, write, read):
    write(name, pixels)
    assert cli("undistort", name, *shift).status == 0
    corrected = read(f"out/{name}")
    assert (corrected.shape, corrected.dtype) == (pixels.shape, pixels.dtype)
    expected = pixels.take(np.arange(2, 42), -2 if "colour" in name else -1, mode="clip")
    np.testing.assert_allclose(corrected, expected, atol=1)


def test_a_batch_goes_on_past_an_image_of_another_size(cli, shift):
    Path("in").mkdir()
    tifffile.imwrite("in/good.tif", IMAGE)
    tifffile.imwrite("in/turned.tif", IMAGE.T)
    assert cli("undistort", "in/turned.tif", *shift).refused("turned.tif", "30 × 40", "40 × 30")
    assert cli("undistort", "in", *shift).status == 3
    assert result_in("out")["files"] == ["good.tif"]


def test_inputs_are_never_replaced(cli, shift):
    tifffile.imwrite("a.tif", IMAGE)
    assert cli("undistort", "a.tif", *shift, "-o", ".", "--overwrite").refused("replace this input")
    assert cli("undistort", "a.tif", "./a.tif", *shift).refused("2 inputs")
    assert cli("undistort", "a.tif", "--calibration", "a.tif").refused("a calibration")
    np.testing.assert_array_equal(tifffile.imread("a.tif"), IMAGE)


def test_the_commands_load_no_slow_library_that_they_do_not_need():
    code = (
        "import sys; from sinospect.cli import calibrating, cutting, undistorting; "
        "slow = {'torch', 'lightning', 'hydra', 'sklearn', 'skimage', 'numba'}; "
        "sys.exit(bool(slow & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
