import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile

from sinospect.io.volumes import open_volume
from sinospect.simulation.solid_castings import SolidCastings
from sinospect.tomography.geometry import ParallelBeam

COMMANDS = ["segment", "porosity"]


@pytest.fixture
def part(tmp_path):
    """A block in air with one cubic void, as ImageJ saves it with 0.5 mm voxels."""
    grey = np.full((24, 40, 48), 1000.0)
    grey[3:-3, 4:-4, 4:-4] = 3000
    grey[8:14, 10:16, 20:26] = 1000
    grey = np.random.default_rng(0).normal(grey, 100).astype(np.uint16)
    metadata = {"unit": "mm", "spacing": 0.5, "axes": "ZYX"}
    path = tmp_path / "<b>part.tif"
    tifffile.imwrite(path, grey, imagej=True, resolution=(2, 2), metadata=metadata)
    return path


def result(folder="out"):
    return json.loads(Path(folder, "result.json").read_text())


def test_segment_writes_labels_voids_and_a_report(cli, part):
    assert cli("segment", part, "-o", "out", "--roi", "2:,1:39,:").status == 0
    labels = open_volume(Path("out/labels.tif"))
    assert (labels.shape, labels.dtype, labels.voxel_mm) == ((22, 38, 48), np.uint8, (0.5,) * 3)
    assert np.bincount(labels[:].ravel()).tolist() == list(result()["voxels"].values())
    (void,) = csv.DictReader(Path("out/voids.csv").read_text().splitlines())
    found = [float(void[key]) for key in ("z_px", "row", "column", "volume_mm3")]
    assert found == pytest.approx([10.5, 12.5, 22.5, 27], rel=0.05)
    assert "&lt;b&gt;part.tif" in Path("out/report.html").read_text()
    assert cli("segment", part, "-o", "out").refused("--overwrite")


def test_segment_takes_limits_and_saves_each_voids_id(cli, part):
    finished = cli("segment", part, "-o", "out", "--max-length", "4", "--save-labels")
    assert finished.status == 4
    assert "is over 4 mm (defect 1)" in finished.out  # the cube's diagonal, and not its side
    assert result()["part_volume_mm3"] == pytest.approx(18 * 32 * 40 / 8, rel=0.02)
    ids = open_volume(Path("out/<b>part_labels.tif"))
    assert ids.voxel_mm == (0.5,) * 3
    np.testing.assert_array_equal(ids[:], tifffile.imread("out/labels.tif") == 2)
    assert cli("segment", part, "-o", "again", "--max-void-fraction", "2%").status == 0


def test_detect_and_segment_agree_on_a_flanges_void_fraction(cli):
    flange = SolidCastings(
        kinds=["tiny"], hosts=["flange"], defects=(12, 12), radius_px=(3, 7), instrument="plain"
    )
    scan = flange(np.random.default_rng(0), ParallelBeam.evenly(120, 96), 56)
    np.save("flange.npy", scan.projections)
    for command in ("detect", "reconstruct"):
        assert cli(command, "flange.npy", "--angles", "0:180", "-o", command).status == 0
    assert cli("segment", "reconstruct/slices.tif", "-o", "out").status == 0
    voids = sum(flaw.solid.volume_px3 for flaw in scan.flaws if flaw.kind == "void")
    true = voids / sum(solid.volume_px3 * added for solid, added in scan.host)
    detected = result("detect")["scans"][0]["void_fraction"]
    assert [detected, result()["void_fraction"]] == pytest.approx([true, true], rel=0.1)
    assert detected == pytest.approx(result()["void_fraction"], rel=0.1)


def test_a_wild_value_beside_a_void_does_not_spoil_the_report(cli, part):
    grey = tifffile.imread(part).astype(np.float32)
    grey[10, 12, 18], grey[5, 5, 5] = 3e38, np.nan
    np.save("wild.npy", grey)
    assert "1 void" in cli("segment", "wild.npy", "-o", "out").out


def test_a_raw_image_stays_two_dimensional(cli, part):
    tifffile.imread(part)[10].tofile("slice.raw")
    options = "--shape", "40,48", "--dtype", "uint16", "--method", "mrf2", "-o", "out"
    assert cli("segment", "slice.raw", *options).status == 0
    assert tifffile.imread("out/labels.tif").shape == (40, 48)
    assert result()["voids"] == 1
    assert result()["icm_log"][0]["evaluated_percent"] == 100


def test_porosity_writes_its_figures_and_the_binary_volume(cli, part):
    assert cli("porosity", part, "-o", "out", "--save-binary", "--voxel-size", "2").status == 0
    low, high = result()["interval"]
    assert low < 6**3 / (18 * 32 * 40) < high < low + 0.03
    assert 1000 < result()["threshold"] < 3000
    assert result()["files"] == ["binary.tif", "local_porosity.tif", "report.html"]
    binary = open_volume(Path("out/binary.tif"))
    assert binary.voxel_mm == (2, 2, 2)
    assert np.mean(binary[:] == (tifffile.imread(part) > 2000)) > 0.995


@pytest.mark.parametrize("command", COMMANDS)
def test_bad_input_is_refused_and_leaves_nothing(cli, part, command):
    np.save("constant.npy", np.full((4, 9, 9), 7, np.uint8))
    np.save("flat.npy", np.full((4, 9, 9), 0.5))
    np.save("nan.npy", np.full((4, 9, 9), np.nan))
    np.save("four.npy", np.ones((2, 4, 9, 9)))
    Path("short.tif").write_bytes(part.read_bytes()[:50_000])
    Path("slices").mkdir()
    for z in range(3):
        tifffile.imwrite(f"slices/{z}.tif", np.eye(9 + z // 2, dtype=np.uint8))
    for name, cause, *options in [
        ("constant.npy", "constant, at 7"),
        ("flat.npy", "constant, at 0.5"),
        ("nan.npy", "NaN"),
        ("four.npy", "shape"),
        ("short.tif", "cut short"),
        ("slices", "equal size"),
        ("absent.tif", "no such file"),
        (part, "region of interest", "--roi", "0:99,:,:"),
        (part, "--roi", "--roi", "1,2,3"),
        (part, "voxel size", "--voxel-size", "0"),
        (part, "not a method", "--method", "magic"),
    ]:
        assert cli(command, name, "-o", "out", *options).refused(name, cause)
        assert not Path("out").exists()


def test_the_commands_load_only_what_they_need(part, tmp_path):
    code = """if True:
        import sys
        from sinospect.cli import app
        for command in ("segment", "porosity"):
            app([command, sys.argv[1], "-o", command], standalone_mode=False)
            print(*sys.modules, file=sys.stderr)
    """
    line = [sys.executable, "-c", code, part]
    run = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not {"torch", "lightning", "hydra", "distributed"} & set(run.stderr.split())


@pytest.mark.parametrize("name", ["bone", "cement.tif", "snow.tif"])
def test_the_commands_agree_on_measured_volumes(cli, measured, name):
    for command in COMMANDS:
        assert cli(command, measured / "microct" / name, "-o", command).status == 0
    voxels, found = result("segment")["voxels"], result("porosity")
    assert found["envelope_share"] == 1
    assert 1 - voxels["material"] / sum(voxels.values()) == pytest.approx(
        found["porosity"], abs=0.05
    )
