import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scenes
import tifffile

SCAN = scenes.scan()
USUAL = ("--angles", "0:180", "-o", "out")


def test_table_masks_settings_and_report(cli):
    tifffile.imwrite("part.tif", SCAN, compression="lzw")
    finished = cli("detect", "part.tif", *USUAL, "--save-masks", "--pixel-size", "0.1")
    assert finished.status == 0
    assert "2 voids and 1 inclusion; read as counts (estimated), centre 255.5" in finished.out

    rows = scenes.read_rows("out/defects.csv")
    assert ",".join(rows[0]).startswith("scan,id,kind,x_px,y_px,z_px,radius_px,score,")
    scenes.assert_found(rows)
    assert float(rows[0]["area_mm2"]) == pytest.approx(np.pi * 1.8**2, rel=0.03)

    mask, pages = (tifffile.imread(f"out/part_{kind}.tif") for kind in ("mask", "instances"))
    assert mask.dtype == np.uint8
    np.testing.assert_array_equal(mask, pages.max(axis=0))
    for page, disc in zip(pages, scenes.DEFECTS, strict=True):
        true = scenes.integrals([disc], scenes.degrees()) != 0
        assert (page != true).sum() < 0.05 * true.sum()

    (settings,) = json.loads(Path("out/result.json").read_text())["scans"]
    assert settings["center"] == pytest.approx(255.5, abs=0.1)
    report = Path("out/report.html").read_text()
    assert "://" not in report
    assert report.count("<polygon") == 6
    assert cli("detect", "part.tif", *USUAL).refused("--overwrite")


def test_one_bad_scan_costs_no_other(cli):
    Path("other").mkdir()
    np.save("a.npy", SCAN)
    np.save("other/a.npy", scenes.scan(discs=[]))
    Path("bad.npy").write_text("no array")
    finished = cli("detect", "a.npy", "bad.npy", "other/a.npy", *USUAL, "--save-masks")
    assert finished.status == 3
    assert "bad.npy" in finished.err
    scenes.assert_found(scenes.read_rows("out/defects.csv"))
    assert tifffile.imread("out/a_mask.tif").any()
    assert not tifffile.imread("out/a-2_mask.tif").any()


def test_labels_limits_and_doubts_of_a_pattern_that_the_shell_left(cli):
    np.save("a.npy", SCAN)
    np.save("b.npy", scenes.scan(discs=[]))
    finished = cli("detect", "*.npy", *USUAL, "--save-labels", "--max-diameter", "30")
    assert finished.status == 4
    assert "over 30 px (defect 1)" in finished.out
    failed, passed = json.loads(Path("out/result.json").read_text())["scans"]
    assert (failed["failed_defects"], passed["verdict"]) == ({"max_diameter": [1]}, "pass")
    assert (passed["doubts"], passed["void_fraction"]) == ([], 0)
    assert f"pass: a void of {passed['detectable_diameter_px']:.3g} px or more" in finished.out

    labels = tifffile.imread("out/a_labels.tif")
    assert cli("reconstruct", "a.npy", "--angles", "0:180", "-o", "slices").status == 0
    image = tifffile.imread("slices/slices.tif")
    for row in scenes.read_rows("out/defects.csv"):
        own = labels == int(row["id"])
        assert own.sum() == pytest.approx(float(row["area_px2"]), rel=0.1)
        assert (image[own].mean() < 0.2 * image[256, 256]) == (row["kind"] == "void")

    finished = cli("detect", "b.npy", *USUAL, "--overwrite", "--max-diameter", "0.1")
    (doubt,) = json.loads(Path("out/result.json").read_text())["scans"][0]["doubts"]
    assert (finished.status, doubt in finished.out) == (4, True)
    assert doubt in Path("out/report.html").read_text()


def test_a_long_name_still_gets_its_masks(cli):
    np.save(name := "é" * 125 + ".npy", SCAN)
    assert cli("detect", name, *USUAL, "--save-masks").status == 0
    assert tifffile.imread(f"out/{'é' * 57}_mask.tif").any()


def test_the_report_draws_at_most_24_scans(cli):
    np.save("a.npy", scenes.scan(scenes.degrees(32)))
    assert cli("detect", *["a.npy"] * 26, *USUAL).status == 0
    assert Path("out/report.html").read_text().count("Sinogram with traces") == 24
    assert len(scenes.read_rows("out/defects.csv")) == 26 * 3


def test_a_name_stays_text(cli):
    name = "=1+1 <script> é.npy"
    np.save(name, SCAN.T)
    assert cli("detect", name, *USUAL, "--transpose").status == 0
    assert scenes.read_rows("out/defects.csv")[0]["scan"] == f"./{name}"
    assert "<script>" not in Path("out/report.html").read_text()


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((0, 64)), "empty"),
        (np.ones((64, 64)), "constant"),
        (np.full((64, 64), np.nan), "NaN"),
        (np.arange(64.0), "shape"),
        (np.ones((9, 9, 9, 64)), "shape"),
        (SCAN * 1j, "real numbers"),
        (np.array([{}]), "cannot be read"),
    ],
)
def test_a_bad_array_is_refused(cli, array, cause):
    np.save("scan.npy", array)
    assert cli("detect", "scan.npy", *USUAL).refused("scan.npy", cause)
    assert not Path("out").exists()


@pytest.mark.parametrize("name", ["scan.npy", "scan.tif"])
@pytest.mark.parametrize("kept", [0, 5, 50_000])
def test_a_file_cut_short_is_refused(cli, name, kept):
    (np.save if name.endswith("npy") else tifffile.imwrite)(name, SCAN)
    Path(name).write_bytes(Path(name).read_bytes()[:kept])
    assert cli("detect", name, *USUAL).refused(name, "again")


def test_bad_options_are_refused(cli):
    np.save("a.npy", SCAN)
    assert cli("detect", "a.npy", *USUAL, "--center", "600").refused("a.npy", "off the detector")
    assert cli("detect", "a.npy", *USUAL, "--model", "a.npy").refused("not a sinospect model")
    assert cli("detect", "a.npy", "-o", "out").refused("--angles")
    assert cli("detect", "a.npy", "--angles", "180", "-o", "out").refused("START:STOP")
    assert cli("detect", "missing.npy", *USUAL).refused("no such file")
    assert cli("detect", "a.npy", "--angles", "0:180", "-o", "a.npy/out").refused("a.npy")


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [("sinospect.cli", "numpy torch"), ("sinospect.cli.batch", "torch hydra wandb matplotlib")],
)
def test_commands_load_only_what_they_need(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not set(unwanted.split()) & set(loaded.stdout.split())
