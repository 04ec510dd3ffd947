import numpy as np
import pytest
from scipy import ndimage, stats

import sinospect
from sinospect.classical.porosity.partial_volume import fit_partial_volume
from sinospect.classical.porosity.porosity import METHODS
from sinospect.simulation.porous import PorousVolume
from sinospect.volumes.histogram import histogram_of
from sinospect.volumes.volume import Volume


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


def rod(solid=1.0, noise=0.05, extra=0.0):
    """A rod with eight round pores. `extra` is added after the blur, as rings are."""
    z, y, x = np.ogrid[:32, :96, :96]
    inside, pores = np.broadcast_to(RADIUS < 34, (32, 96, 96)), np.zeros((32, 96, 96), bool)
    for k in range(8):
        middle = 47.5 + 47.5j + (8 + 2 * k) * np.exp(2.4j * k)
        pores |= (z - 9 - 2 * k) ** 2 + np.abs(x + 1j * y - middle) ** 2 < 30
    grey = ndimage.gaussian_filter(solid * (inside & ~pores), 1) + extra
    return np.random.default_rng(0).normal(grey, noise), pores.sum() / inside.sum()


RADIUS = np.hypot(*np.ogrid[-47.5:48, -47.5:48])
GRAINS = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(32, 96, 96)), 3)
GRAINS /= GRAINS.std()


@pytest.mark.parametrize(
    "parts",
    [
        {"solid": np.where(RADIUS < 9, 3.0, 1.0)},
        {"solid": 1 + 0.6 * (GRAINS > 0.7) + 1.2 * (GRAINS < -1.3)},
        {"extra": 0.08 * np.sin(RADIUS) * np.cos(RADIUS / 3)},
    ],
    ids=["a pin", "two minerals", "rings"],
)
def test_the_solid_may_vary(parts):
    grey, truth = rod(**parts)
    result = sinospect.porosity(grey)
    assert result.porosity == pytest.approx(truth, abs=0.004)
    assert result.interval[0] < truth < result.interval[1]
    assert result.closed_porosity == pytest.approx(result.porosity, abs=0.001)
    assert not result.doubts


def test_a_holder_is_refused_until_the_sample_is_named():
    grey, truth = rod(extra=ndimage.gaussian_filter(1.0 * (np.abs(RADIUS - 42) < 2), 1))
    with pytest.raises(sinospect.InputError, match=r"2 pieces.*--mask"):
        sinospect.porosity(grey)
    assert sinospect.porosity(grey, piece=1).porosity == pytest.approx(truth, abs=0.004)
    masked = sinospect.porosity(grey, mask=RADIUS < 31)
    assert masked.porosity == pytest.approx(truth * (34 / 31) ** 2, abs=0.004)


def test_a_bore_does_not_hide_the_closed_pores():
    grey, truth = rod(solid=1.0 * (np.hypot(*np.ogrid[-33:63, -40:56]) > 12))
    grey = np.concatenate([grey, grey])
    result = sinospect.porosity(grey)
    assert 0.3 * truth < result.closed_porosity < truth < result.porosity - 0.08
    assert result.representative_side_px is None


def test_no_cube_is_thicker_than_the_volume():
    result = sinospect.porosity(np.random.default_rng(0).random((6, 64, 64)) > 0.3, whole=True)
    assert max(row["side_px"] for row in result.size_curve) <= 6
    assert result.representative_side_px is None


def test_a_histogram_that_the_model_cannot_follow_gets_a_wide_interval():
    levels = np.random.default_rng(0).normal(np.digitize(GRAINS, [-0.5, 0.1, 0.7]), 0.03)
    estimate = fit_partial_volume(histogram_of(Volume.of(levels)))
    assert "do not describe" in estimate.warning
    assert np.ptp(estimate.interval) > 0.2


@pytest.mark.parametrize("measure", [sinospect.porosity, sinospect.segment])
def test_the_wrong_byte_order_is_noticed(measure):
    counts = (rod()[0][:8] * 4000 + 2000).astype(np.uint16)
    assert any("byte order" in doubt for doubt in measure(counts.byteswap()).doubts)
    assert not any("like noise" in doubt for doubt in measure(counts).doubts)
