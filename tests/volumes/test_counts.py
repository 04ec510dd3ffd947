from dataclasses import replace

import numpy as np
import pytest

from sinospect.volumes.histogram import histogram_of, quantiles
from sinospect.volumes.volume import Volume


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">i2", "i4", "f2", "f4", "f8"])
def test_counts_equal_numpys(dtype):
    values = np.random.default_rng(0).normal(60 * ("u" in dtype), 12, (5, 300, 300)).astype(dtype)
    histogram = histogram_of(Volume.of(values))
    expected, _ = np.histogram(values.astype(float), histogram.edges)
    np.testing.assert_array_equal(histogram.counts, expected)


def test_wild_values_fall_in_the_end_bins_and_nan_in_none():
    bins = replace(histogram_of(Volume.of(np.eye(3))), counts=np.zeros(4), start=0.0, width=1.0)
    values = np.array([-1e308, np.nan, 1.5, np.inf, -np.inf, 4, 1e308])
    assert bins.count(values).tolist() == [1, 1, 0, 2]
    assert bins.count(np.array([np.nan])).tolist() == [0, 0, 0, 0]


@pytest.mark.parametrize("count", [1, 2, 101])
def test_quantiles_equal_numpys(count):
    values, shares = np.random.default_rng(0).normal(size=count), (0, 0.16, 0.5, 1)
    assert quantiles(values, *shares) == pytest.approx(np.quantile(values, shares))
