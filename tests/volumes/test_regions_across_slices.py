from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from sinospect.volumes import regions
from sinospect.volumes.blocks import Joiner, blocks
from sinospect.volumes.regions import find_regions
from sinospect.volumes.volume import Volume


@pytest.mark.parametrize("seed", range(12))
def test_regions_equal_those_of_the_whole_volume(seed, monkeypatch):
    monkeypatch.setattr(regions, "_SLAB_VOXELS", 25 * 21 * (1, 3, 5, 14)[seed % 4])
    rng = np.random.default_rng(seed)
    empty = rng.random((1 if seed % 3 == 0 else 14, 23, 19)) < rng.uniform(0.1, 0.5)
    whole = empty.squeeze()
    enclosed = ndimage.binary_fill_holes(~whole) & whole
    pieces, count = ndimage.label(enclosed.reshape(empty.shape))
    found = find_regions(empty, Volume.of(empty))
    expected = np.where(enclosed, 2, ~whole)
    np.testing.assert_array_equal(found.labels[:].squeeze(), expected)
    assert found.counts == tuple(np.bincount(expected.ravel(), minlength=3))
    assert found.void_count == count
    assert found.voxels.tolist() == sorted(np.bincount(pieces.ravel())[1:], reverse=True)
    outside, count = ndimage.label(empty & ~enclosed)
    sides = np.r_[outside[:, [0, -1]].ravel(), outside[:, :, [0, -1]].ravel()]
    assert found.cut_cavities == count - len(set(sides) - {0})


@pytest.mark.parametrize("value", [False, True])
def test_a_uniform_mask_has_no_void(value, monkeypatch):
    monkeypatch.setattr(regions, "_SLAB_VOXELS", 1)
    empty = np.full((4, 1, 5), value)
    found = find_regions(empty, Volume.of(empty))
    assert (found.void_count, found.material_at_sides) == (0, not value)
    assert (found.labels[:] == (not value)).all()


def test_only_the_largest_voids_are_listed_but_all_are_counted(monkeypatch):
    empty = np.random.default_rng(0).random((20, 20, 20)) < 0.15
    everything = find_regions(empty, Volume.of(empty))
    monkeypatch.setattr(regions, "MOST_LISTED", 5)
    few = find_regions(empty, Volume.of(empty))
    assert (few.void_count, few.counts) == (everything.void_count, everything.counts)
    assert few.voxels.tolist() == everything.voxels[:5].tolist()


def test_blocks_join_up_and_read_each_slice_once():
    data, reads = np.random.default_rng(0).random((11, 330, 700)), []
    volume = replace(Volume.of(data), page=lambda z: reads.append(z) or data[z])
    joiner = Joiner(data.shape[1:])
    cores = (np.stack(block.pages)[block.core] for block in blocks(volume, (3, 5), slab=4))
    np.testing.assert_array_equal([page for core in cores for page in joiner.add(core)], data)
    assert reads == list(range(11))
