import json
import runpy
from pathlib import Path

import pytest
import scenes
import tifffile

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "measured_scans.py"))


def test_the_helsinki_discs(measured):
    true, errors, others = SCRIPT["helsinki"](measured / "sinograms/htc2022")
    assert true == len(errors) == 46
    false_calls = [each for each in others if not SCRIPT["is_speck"](each)]
    assert len(errors) / (len(errors) + len(false_calls)) >= 0.95
    assert len(others) < 30
    assert max(errors) <= 1.5


def test_a_dense_disc_in_the_tooth(measured):
    errors, changes = SCRIPT["tooth"](measured / "sinograms/tooth/tooth.h5", trials=8, seed=1)
    assert max(errors) <= 1
    assert sum(count <= 1 for count in changes) >= 7


def test_the_neutron_bundle_with_its_flats_and_darks_in_one_folder(cli, measured):
    angles = ("--angles", "0:360", "--include-endpoint")
    assert cli("detect", measured / "sinograms/neutron_bundle", *angles, "-o", "out").status == 0
    (scan,) = json.loads(Path("out/result.json").read_text())["scans"]
    assert (scan["views"], scan["flat_corrected"], scan["dark_corrected"]) == (376, True, True)
    assert scan["center"] == pytest.approx(399.4, abs=0.6)
    rods = [row for row in scenes.read_rows("out/defects.csv") if float(row["width_px"]) > 18]
    assert 22 <= len(rods) <= 32


def test_a_beamlines_nexus_file(cli, measured):
    scan = measured / "sinograms/diamond_nexus/k11-18014.nxs"
    assert cli("reconstruct", scan, "--center", "12.5", "-o", "out").status == 0
    settings = json.loads(Path("out/result.json").read_text())
    assert settings["views"] == 3001
    assert settings["last_angle_deg"] - settings["first_angle_deg"] == pytest.approx(180, abs=0.1)
    assert tifffile.imread("out/slices.tif").shape == (22, 26, 26)
