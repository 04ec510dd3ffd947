import numpy as np
import pytest
import scenes

from sinospect import InputError
from sinospect.scans.opening import prepare_scan
from sinospect.scans.options import ScanOptions

ANGLES = scenes.degrees()
DISCS = [(12, -9, 170, 1.0), *scenes.DEFECTS]
CLEAN = scenes.integrals(DISCS, ANGLES) / 250


def prepare(data, angles, **options):
    return prepare_scan(data, angles, ScanOptions(**options)).reference


@pytest.mark.parametrize(
    ("values", "data"),
    [
        ("integrals", CLEAN),
        ("integrals", CLEAN * 1e-9),
        ("integrals", CLEAN - 10),
        ("integrals", (CLEAN * 30_000).astype(np.uint16)),
        ("counts", np.exp(-CLEAN)),
        ("counts", np.exp(-CLEAN) * 1e-6),
        ("counts", (np.exp(-CLEAN) * 250).astype(np.uint8)),
    ],
)
def test_counts_and_integrals_are_told_apart_at_any_scale(values, data):
    rows = prepare_scan(data, ANGLES, ScanOptions())
    scan = rows.reference
    assert rows.values == values
    scaled = scan.integrals * CLEAN.mean() / scan.integrals.mean()
    assert np.abs(scaled - CLEAN).mean() < 0.01


def test_counts_between_collimator_jaws_are_not_taken_for_integrals():
    data = scenes.counts(CLEAN)
    data[:, :20] = data[:, -20:] = 90
    with pytest.raises(InputError, match="--values"):
        prepare(data, ANGLES)


def test_without_air_it_asks_and_obeys():
    data = np.exp(-CLEAN[:, 150:-150]) * 0.7
    with pytest.raises(InputError, match="--values"):
        prepare(data, ANGLES)
    scan = prepare(data, ANGLES, values="counts")
    assert scan.geometry.center == pytest.approx(105.5, abs=0.3)


@pytest.mark.parametrize(
    "angles",
    [
        scenes.degrees(),
        scenes.degrees(48),
        scenes.degrees(200, 90, -90),
        scenes.degrees(200, -180),
        np.linspace(0, 180, 181),
        np.linspace(0, 360, 300),
        scenes.degrees(301, 360),
        scenes.degrees(250, 250),
        np.arange(400) * 111.246,
        np.arange(300) * 111.246 % 180,
    ],
)
@pytest.mark.parametrize("center", [319.5, 320.0, 228.3])
def test_the_centre_is_found_to_a_fraction_of_a_pixel(angles, center):
    data = scenes.counts(scenes.integrals(DISCS, angles, 640, center))
    assert prepare(data, angles).geometry.center == pytest.approx(center, abs=0.2)


@pytest.mark.parametrize("seed", range(8))
def test_the_centre_of_a_noisy_featureless_part_is_found(seed):
    angles, center = scenes.degrees(512), 240.3 + 4 * seed
    data = scenes.counts(scenes.integrals([(3, 2, 200, 1)], angles, 512, center), 3000, seed)
    assert prepare(data, angles).geometry.center == pytest.approx(center, abs=0.4)


def test_the_centre_of_an_offset_scan_is_found_near_the_detectors_end():
    angles = scenes.degrees(360, 360)
    data = scenes.counts(scenes.integrals(DISCS, angles, 280, 40.2))
    assert prepare(data, angles).geometry.center == pytest.approx(40.2, abs=0.2)


def test_bad_pixels_and_stripes_are_mended():
    rng, data = np.random.default_rng(0), np.exp(-CLEAN) * 1e4
    data[:, 200], data[:, 333], data[40:90, 120] = 0, 6e4, np.nan
    data[:, 280] *= 1.03
    data[rng.integers(1, 255, 30), rng.integers(100, 400, 30)] = 5e4
    data[17] = np.nan
    error = prepare(data, ANGLES, center=255.5).integrals - CLEAN
    assert np.abs(error[:, 110:400]).max() < 0.07
    assert np.abs(error.mean(axis=0)[110:400]).max() < 0.01


def test_a_thin_dense_wire_is_not_taken_for_outliers():
    data = scenes.integrals([scenes.HOST, (80, 30, 1.2, 40)], ANGLES)
    kept = prepare(data, ANGLES, center=255.5).integrals
    assert (data - kept).sum() < 0.1 * np.pi * 1.2**2 * 40 * len(ANGLES)


@pytest.mark.parametrize(
    ("data", "angles", "remedy"),
    [
        (CLEAN, np.deg2rad(ANGLES), "radians"),
        (CLEAN.T, scenes.degrees(512), "--transpose"),
        (np.exp(-CLEAN.T), scenes.degrees(512), "--transpose"),
        (CLEAN, ANGLES[1:], "255 angles for 256 views"),
        (-CLEAN, ANGLES, "multiply"),
        (CLEAN[:80], ANGLES[:80], "--center"),
    ],
)
def test_a_mistake_is_named(data, angles, remedy):
    with pytest.raises(InputError, match=remedy):
        prepare(data, angles)
