import numpy as np
import pytest
import scenes
from scipy.ndimage import gaussian_filter1d

from sinospect import reconstruct
from sinospect.scans.opening import prepare_scan
from sinospect.scans.options import ScanOptions
from sinospect.scans.stripes import remove_stripes
from sinospect.scans.zingers import remove_zingers
from sinospect.tomography.fan import FanBeam, to_parallel

ANGLES, COLUMNS, CENTER = scenes.degrees(256), 256, 127.5
PART = [(4, 2, 100, 1.0), (40, 10, 6, -1.0), (-60, -20, 4, 1.5), (10, 70, 1.5, -1.0)]


def exact(discs=PART, angles=ANGLES, **geometry):
    return gaussian_filter1d(scenes.integrals(discs, angles, COLUMNS, **geometry), 0.7) / 125


def noisy(discs=PART, seed=0):
    noise = np.random.default_rng(seed).normal(0, 0.006, (len(ANGLES), COLUMNS))
    return (exact(discs) + noise).astype(np.float32)


def cleaned(sinogram):
    sinogram = sinogram.astype(np.float32)
    remove_zingers(sinogram, 1.6)
    remove_stripes(sinogram, CENTER, np.pi)
    return sinogram


@pytest.mark.parametrize(
    "discs",
    [
        PART,
        [(4, 2, 100, 1.0), (0, 0, 5, -1.0)],
        [(4, 2, 100, 1.0), (0, 0, 1.2, -1.0), (3, 2, 1.5, -1.0), (0, -20, 1, 20.0)],
        [(0, 0, 100, 1.0), (0, 0, 70, -1.0), (0, 0, 40, 4.0), (0, 0, 38.5, -4.0)],
    ],
)
def test_a_scan_without_faults_keeps_what_lies_on_or_round_the_axis(discs):
    data = noisy(discs)
    assert np.abs((cleaned(data) - data).mean(axis=0)).max() < 0.002


@pytest.mark.parametrize("seed", range(3))
def test_uneven_gain_and_bands_are_removed(seed):
    rng, data = np.random.default_rng(seed), noisy(seed=seed)
    stripes = rng.normal(0, 0.004, COLUMNS)
    for start in (62, 100, 135, 168):
        stripes[start : start + rng.integers(2, 12)] += rng.choice([-1, 1]) * 0.05
    left = (cleaned(data + stripes) - data).mean(axis=0)
    before, after = ((each - gaussian_filter1d(each, 8))[50:205].std() for each in (stripes, left))
    assert after < before / 5


def test_a_stripe_in_some_views_is_removed():
    data = noisy()
    faulty = data.copy()
    faulty[60:150, 170:174] += 0.1
    assert np.abs((cleaned(faulty) - data)[60:150, 170:174].mean()) < 0.005


def test_zingers_of_several_pixels_go_and_traces_stay():
    rng, data = np.random.default_rng(1), noisy()
    faulty = data.copy()
    for view in range(5, 250, 6):
        column = rng.integers(5, 245)
        faulty[view : view + rng.integers(1, 3), column : column + rng.integers(1, 7)] -= 1.5
    hit = faulty != data
    remove_zingers(faulty, 1.6)
    assert np.abs(faulty - data)[hit].max() < 0.08
    assert np.count_nonzero((faulty != data) & ~hit) < 10


@pytest.mark.parametrize("strength", [4.0, -25.0])
def test_phase_fringes_of_either_sign_are_filtered_out(strength):
    truth = exact() / 6
    data = truth - strength * gaussian_filter1d(truth, 0.9, order=2)
    rows = prepare_scan(data, ANGLES, ScanOptions(center=CENTER, values="integrals"))
    assert np.abs(rows.reference.integrals - truth).mean() < 0.6 * np.abs(data - truth).mean()
    assert np.sign(rows.settings["fringe_px"]) == np.sign(strength)


def test_a_beam_that_slides_between_its_flats_is_followed():
    def beam(time):
        return 2e4 * (1 + 0.08 * np.sin((np.arange(COLUMNS) - 3 * time) / 2.1))

    data = beam(np.linspace(0, 1, len(ANGLES))[:, None]) * np.exp(-exact())
    flats = np.stack([beam(0)] * 3 + [beam(1)] * 3)
    rows = prepare_scan(data, ANGLES, ScanOptions(flats=flats))
    assert (rows.reference.integrals - exact()).std() < 0.004


def test_counts_near_a_noisy_dark_are_not_biased():
    truth = exact() * 3.4
    rng = np.random.default_rng(0)
    data = rng.poisson(5000 * np.exp(-truth)) + rng.normal(100, 8, truth.shape)
    options = ScanOptions(darks=np.full(COLUMNS, 100.0), center=CENTER)
    error = (prepare_scan(data, ANGLES, options).reference.integrals - truth)[:, 110:145]
    assert abs(error.mean()) < 0.04
    assert np.abs(error).max() < 1.5


@pytest.mark.parametrize("views", [240, 241])
def test_an_offset_scan_reconstructs_to_a_hundredth(views):
    angles = scenes.degrees(views, 360)
    data = scenes.integrals([(3, 1, 170, 0.005)], angles, COLUMNS, 38.4)
    image = np.asarray(reconstruct(data, angles).slices)[0]
    middle = len(image) // 2
    inner = image[middle - 100 : middle + 100, middle - 100 : middle + 100]
    assert inner.mean() == pytest.approx(0.005, rel=0.01)


def test_a_fan_of_very_many_views_is_rebinned():
    angles, discs = scenes.degrees(40_000, 360), [(2, 1, 9, 1.0)]
    fan = FanBeam(angles_rad=np.deg2rad(angles), columns=32, center=15.5, source_px=60)
    rays, _ = to_parallel(scenes.integrals(discs, angles, 32, source_px=60), fan)
    assert np.abs(rays - scenes.integrals(discs, angles, 32)).mean() < 0.1
