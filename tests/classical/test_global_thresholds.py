import numpy as np
import pytest
from skimage.filters import threshold_multiotsu, threshold_otsu

from sinospect.classical import global_thresholds as thresholds
from sinospect.errors import InputError
from sinospect.volumes.histogram import histogram_of
from sinospect.volumes.volume import Volume


def mixture(means, shares, noise, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(rng.choice(means, (400, 400), p=shares), noise)


def histogram(image):
    return histogram_of(Volume.of(image))


@pytest.mark.parametrize("seed", range(3))
def test_otsu_equals_scikit_image(seed):
    image = mixture([60, 120, 190], [0.5, 0.2, 0.3], 15, seed).clip(0, 255).astype(np.uint8)
    assert thresholds.otsu(histogram(image)) == threshold_otsu(image) + 0.5
    assert thresholds.multi_otsu(histogram(image)) == pytest.approx(
        threshold_multiotsu(image) + 0.5
    )


def test_iso50_and_the_valley_equal_their_closed_forms():
    bins = histogram(mixture([0, 1], [0.8, 0.2], 0.2))
    assert thresholds.iso50(bins) == pytest.approx(0.5, abs=0.03)
    grey = np.linspace(0.2, 0.9, 701)
    density = 4 * np.exp(-12.5 * grey**2) + np.exp(-12.5 * (grey - 1) ** 2)
    assert thresholds.valley(bins) == pytest.approx(grey[density.argmin()], abs=0.03)


def test_a_single_peak_has_no_valley():
    with pytest.raises(InputError, match="no valley"):
        thresholds.valley(histogram(mixture([0, 1], [0.8, 0.2], 0.6)))


def test_a_wild_value_does_not_stretch_the_bins():
    image = mixture([0, 1], [0.5, 0.5], 0.1)
    image[3, 3] = 1e30
    assert thresholds.otsu(histogram(image)) == pytest.approx(0.5, abs=0.05)
