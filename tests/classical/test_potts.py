import numpy as np
import pytest
from scipy import ndimage

from sinospect.classical.segmentation import potts

AROUND = np.ones((3, 3, 3), int) - np.pad([[[1]]], 1)


@pytest.mark.parametrize("depth", [1, 9])
def test_icm_leaves_no_border_voxel_that_wants_the_other_label(depth, monkeypatch):
    monkeypatch.setattr(potts, "ROUNDS", 20)
    rng = np.random.default_rng(0)
    start = rng.random((depth, 20, 23)) < 0.5
    bar = rng.integers(-9, 9, start.shape, dtype=np.int8)
    field = potts.Field(start, bar)
    field.relax(first_z=0)
    spins = np.where(field.empty, 1, -1)
    votes, neighbours = (
        ndimage.correlate(each, AROUND, mode="constant") for each in (spins, abs(spins))
    )
    on_border = votes != spins * neighbours
    assert min(np.mean(field.empty != start), on_border.mean()) > 0.1
    np.testing.assert_array_equal((votes > bar)[on_border], field.empty[on_border])


def test_a_voxel_that_meets_a_void_only_at_a_corner_is_dropped():
    empty = np.zeros((6, 9, 9), bool)
    empty[1:3, 1:3, 1:3] = empty[4, 7, 7] = True
    with_stray = empty.copy()
    with_stray[3, 3, 3] = True
    field = potts.Field(with_stray, np.zeros(empty.shape, np.int8))
    field.drop_strays()
    np.testing.assert_array_equal(field.empty, empty)
