import numpy as np
import pytest
import scenes

from sinospect import InputError
from sinospect.scans.opening import prepare_scan
from sinospect.scans.options import ScanOptions
from sinospect.scans.source import Source

HALF, FULL, COLUMNS = scenes.degrees(180), scenes.degrees(180, 360), 192
ROUND = [(0, 0, 75, 1.0), (30, 8, 5, -1.0), (48, -30, 3.5, 1.5), (-50, -14, 4.5, -1.0)]
FAN = {"source_axis_mm": 30, "source_detector_mm": 60, "pixel_size_mm": 0.2}


def scan(angles, discs=ROUND, **geometry):
    return scenes.counts(scenes.integrals(discs, angles, COLUMNS, **geometry))


def prepare(data, angles, **options):
    return prepare_scan(data, angles, ScanOptions(**options))


def stack(roll_deg=0.0, rows=40):
    """A rod with a ball in each third, on a detector that is turned by `roll_deg`."""
    cos, sin = np.cos(np.deg2rad(roll_deg)), np.sin(np.deg2rad(roll_deg))
    right, down = np.meshgrid(np.arange(COLUMNS) - 95.5, np.arange(rows) - (rows - 1) / 2)
    across, up = right * cos + down * sin, down * cos - right * sin
    theta, total = np.deg2rad(HALF[::2])[:, None, None], 0
    for (x, y, radius, added), z in zip(ROUND, (None, -12, 0, 12), strict=True):
        miss = (across - x * np.cos(theta) - y * np.sin(theta)) ** 2
        miss = miss if z is None else miss + (up - z) ** 2
        total = total + 2 * added * np.sqrt(np.maximum(radius**2 - miss, 0))
    return scenes.counts(total)


@pytest.mark.parametrize("seed", range(8))
def test_a_clean_scan_is_neither_doubted_nor_corrected(seed):
    rng = np.random.default_rng(seed)
    angles = [HALF, FULL, scenes.degrees(32), scenes.degrees(200, 220)][seed % 4]
    lobes = [(*rng.uniform(-40, 40, 2), rng.uniform(10, 30), rng.uniform(0.5, 2)) for _ in range(4)]
    truth = scenes.integrals(lobes if seed > 3 else ROUND, angles, COLUMNS, 93.2)
    hardened = truth / (1 + 0.5 * truth / truth.max())
    found = prepare(scenes.counts(hardened) * rng.normal(1, 0.004, COLUMNS), angles)
    assert found.doubts + found.corrections == ()
    assert found.geometry.center == pytest.approx(93.2, abs=0.4)


@pytest.mark.parametrize(
    ("true", "given", "options"), [(FULL, HALF, {}), (HALF, FULL, {}), (-FULL, FULL, FAN)]
)
def test_the_angles_that_explain_the_data_are_used(true, given, options):
    found = prepare(scan(true, source_px=300 if options else None), given, **options)
    np.testing.assert_allclose(np.rad2deg(found.geometry.angles_rad), true, atol=1e-6)
    assert len(found.corrections) == 1


def test_a_wrong_centre_gives_way_and_a_right_one_stays():
    assert prepare(scan(HALF), HALF, center=99).geometry.center == pytest.approx(95.5, abs=0.2)
    assert prepare(scan(HALF), HALF, center=95.3).geometry.center == 95.3


def test_the_centre_of_a_wide_featureless_part_is_found():
    found = prepare(scan(HALF, [(9, -6, 170, 1.0)], center=91.0), HALF, values="counts")
    assert found.geometry.center == pytest.approx(91, abs=0.5)


@pytest.mark.parametrize(
    ("data", "angles", "options", "cause"),
    [
        (scan(FULL, source_px=300), FULL, {}, "fan or cone beam with the source"),
        (scan(FULL * 320 / 360), FULL, {}, "about 320°"),
        (scan(HALF)[np.argsort([str(k) for k in range(180)])], HALF, {}, "do not agree"),
        (scenes.integrals(ROUND, HALF, COLUMNS) / 100, HALF, {"values": "counts"}, "--values"),
        (scan(HALF), HALF, {"values": "integrals"}, "--values"),
    ],
)
def test_settings_that_the_data_belie_are_refused(data, angles, options, cause):
    with pytest.raises(InputError, match=cause):
        prepare(data, angles, **options)


@pytest.mark.parametrize(
    ("data", "doubt"),
    [
        (np.minimum(scan(HALF), 30_000), "saturated"),
        (np.random.default_rng(0).poisson(2e4 * (scan(HALF) / 4e4) ** 8), "starved"),
        (scan(HALF, [(0, 0, 130, 1.0)]), "leaves the field"),
        (scan(HALF, [*ROUND, (85, 40, 9, 1.0)]), "leaves the field"),
        (np.random.default_rng(0).poisson(2e4, (180, COLUMNS)), "No part"),
        (np.r_[scan(HALF)[:80], scan(HALF, center=97.5)[80:]], "slip"),
    ],
)
def test_what_a_scan_cannot_show_is_a_doubt(data, doubt):
    assert doubt in " ".join(prepare(data, HALF, center=95.5, values="counts").doubts)


def test_a_tilted_axis_is_found_and_levelled():
    found = prepare(stack(2.0), HALF[::2])
    assert found.settings["roll_deg"] == pytest.approx(2.0, abs=0.15)
    level = prepare(stack(), HALF[::2])
    assert level.settings["roll_deg"] == 0
    rows = slice(6, 10)
    assert np.abs(found.integrals(rows=rows) - level.integrals(rows=rows)).mean() < 0.012


def test_a_horizontal_axis_is_found_and_binning_scales_the_px():
    found = prepare(stack().swapaxes(1, 2), HALF[::2])
    assert found.settings["horizontal_axis"]
    assert found.shape == (90, 40, COLUMNS)
    binned = prepare(stack(), HALF[::2], binning=2, pixel_size_mm=0.1)
    assert (binned.shape, binned.px_mm) == ((90, 20, 96), 0.2)
    assert binned.settings["center"] == pytest.approx(95.5, abs=0.3)


def test_four_views_can_be_prepared_unchecked():
    angles = scenes.degrees(4)
    options = ScanOptions(center=95.5, values="counts")
    truth = scenes.integrals(ROUND, angles, COLUMNS)
    found = prepare_scan(scan(angles), angles, options, checked=False).integrals()[:, 0]
    assert np.abs(found - 1.6 * truth / truth.max()).max() < 0.06


def test_measured_scans_are_neither_refused_nor_doubted(measured):
    folder, turn = measured / "sinograms", Source(angles="0:360", include_endpoint=True)
    scans = [(Source(), path) for path in (*folder.glob("htc*/*.mat"), folder / "tooth/tooth.h5")]
    scans += [(turn, folder / "neutron_bundle"), (turn, next(folder.glob("neutron_rods/*.tif")))]
    for source, path in scans:
        recording = source.open(path)
        found = prepare(recording.data, **recording.options)
        assert found.doubts + found.corrections == (), path
