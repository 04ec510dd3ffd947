import json
import pickle
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy.ndimage import gaussian_filter

import sinospect
from sinospect.errors import InputError
from sinospect.scans import cone_store, cone_survey
from sinospect.simulation.solids import Solid, project_solids
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.fdk import fdk

ROWS, COLUMNS, SOURCE, MU, PHOTONS = 64, 96, 240, 0.02, 30_000
DISTANCES = {
    "pixel_size_mm": 0.2,
    "source_axis_mm": 0.1 * SOURCE,
    "source_detector_mm": 0.2 * SOURCE,
}
PORES = [
    ((18, 9, 20), 4),
    ((-20, 12, 31), 3),
    ((3, -24, 36), 5),
    ((-14, -12, 44), 3),
    ((0, 0, 26), 3),
]


def beam(arc=360, views=120, center=50.3, roll_deg=1.2):
    even = ConeBeam.evenly(views, ROWS, COLUMNS, SOURCE, arc)
    return replace(even, center=center, roll_rad=np.deg2rad(roll_deg))


def part(half_height=22, radius=35, lift=0):
    rod = Solid("cylinder", (3, -2, 32 + lift), (radius, radius, half_height))
    return [(rod, MU), *((Solid.ball(np.add(at, (0, 0, lift)), r), -MU) for at, r in PORES)]


def noisy(integrals):
    mean = PHOTONS * np.exp(-gaussian_filter(integrals, (0, 0.5, 0.5)))
    noise = np.random.default_rng(0).standard_normal(mean.shape, np.float32)
    counts = np.rint(mean + np.sqrt(mean) * noise)
    counts.flags.writeable = False
    return counts


@cache
def counts_of(geometry, **shape):
    return noisy(project_solids(part(**shape), geometry, ROWS))


def opened(counts, geometry, angles=1.0, **options):
    degrees = angles * np.rad2deg(geometry.angles_rad)
    return sinospect.reconstruct(counts, degrees, **DISTANCES | options)


def error(result, geometry, blur=1.0):
    """The greatest difference, within the part and as a share of its attenuation, from the FDK of
    the faultless counts in the true geometry."""
    expected = fdk(np.log(PHOTONS / counts_of(geometry)), geometry, result.scan.grid)
    difference = gaussian_filter(np.asarray(result.slices) - expected, blur)
    return (
        np.abs(difference[14:50, np.hypot(result.scan.grid.x, result.scan.grid.y) < 28]).max() / MU
    )


@pytest.mark.parametrize(
    "geometry",
    [beam(), beam(-360, center=44.0, roll_deg=-3), beam(212), beam(center=14.6), beam(roll_deg=0)],
    ids=["full", "backwards", "short", "offset", "level"],
)
@pytest.mark.parametrize("direction", [1, -1])
def test_centre_roll_and_direction_are_found(geometry, direction):
    result = opened(counts_of(geometry), geometry, direction)
    found = result.scan.geometry
    assert found.center == pytest.approx(geometry.center, abs=0.08)
    assert found.roll_rad * ROWS / 2 == pytest.approx(geometry.roll_rad * ROWS / 2, abs=0.15)
    assert found.angles_rad == pytest.approx(geometry.angles_rad)
    assert len(result.settings["corrections"]) == (direction == -1)
    assert result.settings["beam"] == "cone" and result.doubts == ()
    assert error(result, geometry) < 0.03


def test_the_views_may_come_in_any_order_and_wrap_round():
    geometry = beam(212)
    order = np.random.default_rng(0).permutation(geometry.views)
    angles = (np.rad2deg(geometry.angles_rad[order]) + 270) % 360
    result = sinospect.reconstruct(counts_of(geometry)[order], angles, **DISTANCES)
    assert result.settings["center"] == pytest.approx(geometry.center, abs=0.08)
    assert result.doubts == () and result.settings["corrections"] == []


def spoil(counts, fault):
    rng, counts = np.random.default_rng(1), counts.copy()
    views, rows, columns = np.indices(counts.shape, sparse=True)
    if fault == "drift":
        counts *= 1 - 0.2 * views / len(counts) + rng.normal(0, 0.02, views.shape)
        counts *= 1 + 0.06 * columns / COLUMNS - 0.1 * (rows / ROWS) ** 2
    elif fault == "zingers":
        counts.flat[rng.integers(counts.size, size=1000)] += rng.uniform(0.2, 1, 1000) * PHOTONS
    elif fault == "stuck":
        for value in (0, 900, 65_535, np.nan):
            counts[:, rng.integers(ROWS, size=12), rng.integers(COLUMNS, size=12)] = value
        counts[:, :, 63], counts[:, 22:24, 40:42] = 65_535, 500
    elif fault == "gains":
        counts *= rng.normal(1, 0.01, (ROWS, COLUMNS)) * rng.normal(1, 0.005, COLUMNS)
    elif fault == "bands":
        counts[:, :, 57:62] *= 1.04
        counts[:, :, 30:33] *= 0.95
    elif fault == "collimator":
        counts[:, :, :4], counts[:, :, -3:], counts[:, :3] = 30, 30, 30
        counts[:, :, 4] /= 2
    elif fault == "lost views":
        counts[7], counts[50], counts[90] = 0, PHOTONS, np.nan
    return np.rint(counts)


@pytest.mark.parametrize(
    ("fault", "most"),
    [
        ("drift", 0.02),
        ("zingers", 0.02),
        ("stuck", 0.06),
        ("gains", 0.2),
        ("bands", 0.02),
        ("collimator", 0.02),
        ("lost views", 0.04),
    ],
)
def test_a_detector_s_faults_leave_the_slices_as_they_were(fault, most):
    result = opened(spoil(counts_of(beam()), fault), beam(), values="counts")
    assert error(result, beam()) < most
    assert result.doubts == ()


def test_integrals_are_zero_in_air_whatever_the_drift():
    scan = opened(spoil(counts_of(beam()), "drift"), beam()).scan
    expected = np.log(PHOTONS / counts_of(beam()))
    assert np.abs(gaussian_filter(scan.integrals() - expected, (0, 2, 2))).max() < 0.015
    some = scan.integrals(slice(3, 40, 9), slice(20, 23))
    assert some == pytest.approx(scan.integrals()[3:40:9, 20:23])


@pytest.mark.parametrize("arc", [360, 212])
def test_scattered_gains_leave_no_ring(arc):
    geometry = beam(arc)
    counts = spoil(counts_of(geometry), "gains")
    result = opened(counts, geometry)
    clean = fdk(np.log(PHOTONS / counts_of(geometry)), geometry)
    away = np.hypot(result.scan.grid.x, result.scan.grid.y)
    before, after = (
        (each - clean)[14:50, (away > 4) & (away < 26)].std()
        for each in (fdk(np.log(PHOTONS / counts), geometry), np.asarray(result.slices))
    )
    assert after < before / 2.5
    assert result.slices[26][47:49, 47:49].mean() < 0.2 * MU  # the pore on the axis stays


def test_a_thin_tube_and_a_wire_on_the_axis_are_not_taken_for_rings():
    geometry = beam()
    tube = [
        (Solid("cylinder", (0, 0, 32), (r, r, 99)), mu)
        for r, mu in ((30, 0.1), (28.5, -0.1), (1, 0.1))
    ]
    counts = noisy(project_solids(tube, geometry, ROWS))
    found = opened(spoil(counts, "gains"), geometry).slices[32]
    assert (
        np.abs(gaussian_filter(found - fdk(np.log(PHOTONS / counts), geometry)[32], 1)).max()
        < 0.006
    )


def test_rows_narrow_the_slices_and_leave_them_the_same():
    whole, some = (opened(counts_of(beam()), beam(), rows=rows) for rows in (None, slice(9, 14)))
    assert np.asarray(some.slices) == pytest.approx(whole.slices[9:14], abs=1e-6)
    assert np.array_equal(list(whole.pages()), whole.slices[:])


def test_binning_keeps_millimetres_and_the_input_s_own_centre():
    result = sinospect.detect(counts_of(beam()), np.arange(120) * 3, binning=2, **DISTANCES)
    px_mm, largest = result.settings["px_mm"], result.defects[0]
    assert result.settings["center"] == pytest.approx(50.3, abs=0.15)
    assert np.multiply((largest.x_px, largest.y_px, largest.radius_px), px_mm) == pytest.approx(
        (0.3, -2.4, 0.5), abs=0.04
    )


def test_a_horizontal_axis_is_swapped_or_refused():
    lying = counts_of(beam()).swapaxes(1, 2)
    assert error(opened(lying, beam(), horizontal_axis=True), beam()) < 0.03
    with pytest.raises(InputError, match="--horizontal-axis"):
        opened(lying, beam())


def test_a_large_scan_goes_through_a_file_and_a_job_takes_only_its_rows(monkeypatch):
    expected = opened(counts_of(beam()), beam()).slices[20:24]
    monkeypatch.setattr(cone_store, "_MOST_BYTES_IN_MEMORY", 1000)
    monkeypatch.setattr(cone_survey, "_MOST_VALUES_KEPT", 1000)
    job = opened(counts_of(beam()), beam()).scan.slab(range(20, 24))
    sent = pickle.dumps(job)
    assert len(sent) < 2 * counts_of(beam()).size / 4
    assert np.array_equal(job(), pickle.loads(sent)())
    assert job() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("geometry", "shape", "options", "doubt"),
    [
        (beam(), {"half_height": 99}, {}, "reaches the top .* and the bottom"),
        (beam(), {"lift": 9}, {}, "reaches the bottom"),
        (beam(), {"radius": 56}, {"values": "counts"}, "leaves the field"),
        (beam(185), {}, {"center": 50.3, "roll_deg": 1.2}, "cover 185°, and a cone beam needs"),
        (beam(), {}, {"center": 51.5}, "axis on column 50.3"),
    ],
)
def test_what_was_not_seen_is_a_doubt(geometry, shape, options, doubt):
    doubts = opened(counts_of(geometry, **shape), geometry, **options).doubts
    assert any(re.search(doubt, each) for each in doubts), doubts


def test_starved_rays_are_a_doubt():
    counts = noisy(project_solids([*part(), (Solid.ball((5, 5, 30), 12), 0.9)], beam(), ROWS))
    assert any("starved" in each for each in opened(counts.clip(0), beam()).doubts)


def test_an_empty_scan_shows_no_part():
    empty = noisy(np.zeros(beam().projections_shape))
    assert "The scan shows no part." in opened(empty, beam(), values="counts").doubts


def test_the_command_writes_every_slice(cli):
    np.save("scan.npy", counts_of(beam()).astype(np.uint16))
    distances = "--pixel-size", "0.2", "--source-axis", "24", "--source-detector", "48"
    assert cli("reconstruct", "scan.npy", "--angles", "0:-360", *distances, "-o", "out").status == 0
    result = json.loads(Path("out/result.json").read_text(encoding="utf-8"))
    assert (result["beam"], result["last_angle_deg"]) == ("cone", pytest.approx(357))
    expected = np.asarray(opened(counts_of(beam()), beam()).slices)
    assert np.abs(tifffile.imread("out/slices.tif") - expected).max() < 0.01 * MU


def test_an_endless_rod_has_no_doubt_in_the_rows_that_were_wholly_seen():
    assert opened(counts_of(beam(), half_height=99), beam(), rows=slice(20, 40)).doubts == ()


@pytest.mark.parametrize(
    ("arc", "options", "cause"),
    [
        (360, {"angles": 0.9}, "turn by about 35.°"),
        (360, {"angles": 0.5}, "--angles"),
        (180, {"angles": 2}, "--angles"),
        (360, {"center": 45}, "axis on column 50.3"),
        (360, {"center": 75}, "axis on column 50.3"),
        (360, {"roll_deg": -8}, "roll of 1.2"),
        (360, {"pixel_size_mm": 0.05}, "(3.[89]|4.[012]) times as wide"),
        (360, {"pixel_size_mm": 0.4}, "0.5 times as wide"),
        (360, {"pixel_size_mm": 200}, "in mm"),
        (360, {"center_row": 900}, "--center-row"),
    ],
)
def test_settings_that_disagree_with_the_data_are_refused(arc, options, cause):
    with pytest.raises(InputError, match=cause):
        opened(counts_of(beam(arc)), beam(arc), **options)


@pytest.mark.parametrize(("turns", "pitch"), [(1, 12), (2, 30)])
def test_a_helical_scan_is_refused(turns, pitch):
    geometry = beam(360 * turns, views=60 * turns)
    views = [
        project_solids(part(99, lift=pitch * (k / 60 - turns / 2)), geometry.select([k]), ROWS)
        for k in range(geometry.views)
    ]
    with pytest.raises(InputError, match="helical"):
        opened(noisy(np.concatenate(views)), geometry)


def test_detect_finds_the_pores_of_a_cone_beam_scan():
    result = sinospect.detect(counts_of(beam()), np.arange(120) * 3, **DISTANCES)
    found = sorted((d.z_px, d.x_px, d.y_px, d.radius_px) for d in result.defects[:5])
    expected = sorted((z, x, y, radius) for (x, y, z), radius in PORES)
    assert np.array(found) == pytest.approx(np.array(expected), abs=0.3)
