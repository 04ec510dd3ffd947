"""The search's building blocks, against SciPy and closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.special import erfc

from sinospect.detection.search import filters
from sinospect.detection.search.component_tree import Terraces
from sinospect.detection.search.groups import Groups, flooded, peaks
from sinospect.detection.search.sizing import edge_blur
from sinospect.detection.search.touching import parted

shapes = pytest.mark.parametrize("shape", [(1, 37, 41), (11, 23, 19)])


def noise(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def groups_of(*masks):
    voxels = [np.flatnonzero(mask) for mask in masks]
    return Groups.of_sizes(np.concatenate(voxels), [len(each) for each in voxels], masks[0].shape)


@shapes
def test_the_filters_agree_with_scipy(shape):
    volume = median = noise(shape)
    assert_allclose(
        filters.blur(volume, 1.2), ndimage.gaussian_filter(volume, 1.2, radius=3), atol=1e-5
    )
    for axis in (2, 1, 0):
        taps = np.expand_dims(np.arange(17) % 2 == 0, [a for a in range(3) if a != axis])
        in_plane, median = median, ndimage.median_filter(median, footprint=taps)
    thin_plate = median < 0.25 * in_plane
    assert_array_equal(filters.without_thin(volume), np.where(thin_plate, in_plane, median))


@shapes
def test_smoothing_keeps_slopes_and_never_crosses_an_edge(shape):
    _, y, x = np.indices(shape)
    volume, free = (0.01 * y + 5 * (x > 9)).astype(np.float32), abs(x - 9) > 0
    assert_allclose(filters.smoothed_within(volume, free, 16), volume, atol=0.01)


def test_the_local_scatter_follows_the_noise_and_ignores_a_defect():
    volume = noise((1, 200, 200)) * np.where(np.arange(200) < 100, 1, 4).astype(np.float32)
    volume[0, 45:52, 45:52] = 100
    scatter = filters.local_scatter(volume, np.ones(volume.shape, bool), 20)[0]
    assert_allclose(scatter[:, :3], 1, rtol=0.3)
    assert_allclose(scatter[:, 7:], 4, rtol=0.3)


@shapes
@pytest.mark.parametrize("sign", [-1, 1])
def test_the_tree_holds_every_connected_set_beyond_every_rung(shape, sign):
    volume = np.rint(12 * filters.blur(noise(shape), 1.5)).clip(-3, 3).astype(np.float32)
    rungs = np.arange(-2.5, 3)
    tree = Terraces.of(volume, rungs).tree(sign)
    groups = tree.groups(np.ones(len(tree.parents), bool))
    ours = {frozenset(each.tolist()) for each in np.split(groups.voxels, groups.starts[1:-1])}
    theirs = {frozenset(range(volume.size))}
    for rung in rungs:
        labels, count = ndimage.label(sign * volume > sign * rung)
        theirs |= {frozenset(np.flatnonzero(labels == k + 1).tolist()) for k in range(count)}
    assert ours == theirs


def test_the_steepest_contour_of_a_blurred_disc_is_its_edge():
    y, x = np.ogrid[:80, :80]
    image = (erfc((np.hypot(x - 39.3, y - 40.1) - 20) / 1.5 / 2**0.5) / 2).astype(np.float32)[None]
    tree = Terraces.of(image, np.arange(0.05, 1, 0.05)).tree(1)
    (size,) = tree.sizes[tree.steepest() & (tree.steepness > 0.1)]
    assert np.sqrt(size / np.pi) == pytest.approx(20, abs=0.4)
    assert edge_blur(image, image > 0.5) == pytest.approx(1.5, rel=0.1)


@shapes
def test_growing_flooding_and_peaks_agree_with_scipy(shape):
    volume, valid = filters.blur(noise(shape, 1), 1.5), np.ones(shape, bool)
    seeds, heights = peaks(volume, valid, np.full((1, 1, 1), 0.1, np.float32), 64, 1.5)
    cross = ndimage.generate_binary_structure(3, 1)
    highest = (volume == ndimage.maximum_filter(volume, footprint=cross)) & (volume > 0.15)
    assert_array_equal(np.sort(seeds[heights > 0]), np.flatnonzero(highest))

    labels = ndimage.label(volume > 0.1)[0]
    region = labels == labels.take(seed := seeds[heights > 0][:1])
    groups, _ = flooded(volume, valid, seed, np.array([0.1]), volume.size)
    assert_array_equal(np.sort(groups.voxels), np.flatnonzero(region))
    grown, own, _ = groups.grown(2.3)
    assert_array_equal(np.sort(grown.voxels[own]), np.flatnonzero(region))
    near = ndimage.distance_transform_edt(~region) <= 2.3
    assert_array_equal(np.sort(grown.voxels), np.flatnonzero(near))


def test_touching_discs_are_parted_and_an_ellipse_is_not():
    _, y, x = np.ogrid[:1, :60, :90]
    pair = (np.hypot(x - 20, y - 15) < 10.3) | (np.hypot(x - 37, y - 15) < 7.3)
    ellipse = np.hypot((x - 45) / 30, (y - 45) / 9) < 1
    groups, sources = parted(groups_of(pair, ellipse), np.ones(2, bool))
    assert_array_equal(sources, [0, 0, 1])
    assert_allclose(np.sqrt(groups.sizes[:2] / np.pi), [10.3, 7.3], atol=0.3)
