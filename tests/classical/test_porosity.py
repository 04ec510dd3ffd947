import numpy as np
import pytest
from scipy import ndimage, stats

import sinospect
from sinospect.classical.porosity.porosity import METHODS
from sinospect.simulation.porous import PorousVolume


def volume(structure="sponge", porosity=0.3, noise=0.1, cylinder=False, size=64):
    recipe = PorousVolume(
        structure=structure,
        porosity=porosity,
        scale_px=5,
        blur_px=1,
        noise=noise,
        cylinder=cylinder,
    )
    return recipe(np.random.default_rng(7), size)


@pytest.mark.parametrize(
    ("structure", "share", "noise"),
    [("bubbles", 0.02, 0.2), ("sponge", 0.1, 0.25), ("grains", 0.5, 0.1), ("sponge", 0.95, 0.1)],
)
def test_the_interval_is_narrow_and_covers_the_truth(structure, share, noise):
    grey, truth = volume(structure, share, noise)
    result = sinospect.porosity(grey)
    low, high = result.interval
    assert low <= truth <= high < low + 0.03
    assert result.porosity == pytest.approx(truth, abs=0.005)
    assert result.envelope.share == 1
    assert np.mean(grey <= result.threshold) == pytest.approx(result.porosity, abs=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_is_right_on_a_sharp_beta_mixture(method):
    rng = np.random.default_rng(0)
    pore = rng.random((40, 50, 50)) < 0.3
    dark, bright = (stats.beta(4, 5, low, 120).rvs(pore.shape, rng) for low in (5, 110))
    result = sinospect.porosity(np.where(pore, dark, bright).astype(np.uint8), method, whole=True)
    assert result.porosity == pytest.approx(pore.mean(), abs=0.005)
    assert result.interval[0] < result.porosity < result.interval[1]
    assert 1 - result.binary[:].mean() == pytest.approx(result.porosity, abs=0.002)


@pytest.mark.parametrize("share", [0.05, 0.6])
def test_air_round_a_sample_does_not_count(share):
    grey, truth = volume(porosity=share, cylinder=True, size=80)
    result = sinospect.porosity(grey)
    assert result.interval[0] <= truth <= result.interval[1]
    assert result.envelope.share == pytest.approx(np.pi * 0.42**2, abs=0.03)
    assert np.isnan(result.local[:, 0, 0]).all()
    counted = 1 - (1 - truth) * np.pi * 0.42**2
    assert sinospect.porosity(grey, whole=True).porosity == pytest.approx(counted, abs=0.015)


@pytest.mark.parametrize("cylinder", [False, True])
def test_turning_mirroring_and_rescaling_keep_the_porosity(cylinder):
    grey, _ = volume(cylinder=cylinder, size=56)
    found = sinospect.porosity(grey)
    for moved in (np.rot90(grey, axes=(0, 2)), grey[::-1, :, ::-1]):
        result = sinospect.porosity(moved * 700 - 1000)
        assert result.porosity == pytest.approx(found.porosity, abs=0.002)
        assert (result.threshold + 1000) / 700 == pytest.approx(found.threshold, abs=0.01)


def test_a_notch_is_not_a_pore():
    grey, truth = volume("bubbles", 0.1, noise=0, size=80)
    grey[:, 40:, 40:] = 0
    grey += np.random.default_rng(0).normal(0, 0.1, grey.shape)
    assert sinospect.porosity(grey).porosity == pytest.approx(truth, abs=0.015)


def test_cupping_is_not_porosity():
    radius = np.hypot(*np.ogrid[-1:1:96j, -1:1:96j])
    sound = ndimage.gaussian_filter((radius < 0.8) * (1 + 0.3 * radius**2), 1)
    result = sinospect.porosity(np.random.default_rng(0).normal(sound, 0.03, (40, 96, 96)))
    assert result.flattened
    assert result.porosity < 0.002


@pytest.mark.parametrize("solid", [np.s_[10:], np.s_[7:13, 5:11, 5:11]])
def test_a_solid_without_noise_has_no_pores(solid):
    grey = np.zeros((20, 30, 30), np.uint8)
    grey[solid] = 200
    assert sinospect.porosity(grey).porosity == 0


def test_noise_alone_gives_a_warning():
    result = sinospect.porosity(np.random.default_rng(0).normal(size=(40, 40, 40)))
    assert result.warning
    assert result.interval == (0, 1)


def test_the_map_and_the_curve():
    (dense, low), (light, high) = volume(porosity=0.1), volume(porosity=0.6)
    local = sinospect.porosity(np.concatenate([dense, light])).local
    assert (local[:56].mean(), local[72:].mean()) == pytest.approx((low, high), abs=0.03)
    # Independent voxels make the deviation binomial.
    result = sinospect.porosity(np.random.default_rng(0).random((64, 64, 64)) > 0.3, whole=True)
    for row in result.size_curve[:5]:
        assert row["deviation"] == pytest.approx(np.sqrt(0.21 / row["side_px"] ** 3), rel=0.1)
    assert 12 <= result.representative_side_px <= 16
