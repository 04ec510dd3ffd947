import pickle

import h5py
import numpy as np
import pytest
from pictures import dice
from scipy import ndimage

import sinospect
from sinospect.baselines.mrf import Mrf
from sinospect.baselines.slices import SliceDetector
from sinospect.classical.segmentation.segment import METHODS
from sinospect.defects.shapes import Ellipse
from sinospect.experiments.studies.cuboid import scores
from sinospect.simulation.metal import table2_cuboid
from sinospect.simulation.porous import PorousVolume
from sinospect.volumes.blocks import blocks
from sinospect.volumes.histogram import histogram_of
from sinospect.volumes.volume import Volume


def block_with_ball(hole=0.0, noise=0.05):
    z, y, x = np.ogrid[:40, :56, :64]
    part = (abs(z - 20) < 16) & (abs(y - 28) < 22) & (abs(x - 32) < 26)
    ball = (z - 18) ** 2 + (y - 24) ** 2 + (x - 40) ** 2 < 8**2
    grey = ndimage.gaussian_filter(np.where(ball, hole, part * 1.0), 0.8)
    return grey + np.random.default_rng(0).normal(0, noise, grey.shape), part + 1 * ball


@pytest.mark.parametrize("seed", [101, 102])
def test_the_cuboid_of_table_2(seed):
    truth = table2_cuboid(np.random.default_rng(seed))
    found = scores(sinospect.segment(truth.image).labels, truth)
    assert found["hole_dice"] >= 0.95
    assert found["part_dice"] >= 0.998
    assert (found["holes_found"], found["false_voids"]) == (1, 0)
    assert scores(sinospect.segment(truth.image, "otsu").labels, truth)["hole_dice"] < 0.1


def test_a_sound_part_has_no_voids_with_air_or_without():
    image = table2_cuboid(np.random.default_rng(103), holes=0).image
    assert sinospect.segment(image).voids == []
    assert (sinospect.segment(image, roi=np.s_[280:720, 280:720]).labels == 1).all()


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_a_clear_void(method):
    grey, truth = block_with_ball()
    result = sinospect.segment(grey, method, voxel_mm=0.5)
    assert result.labels.dtype == np.uint8
    # Three classes give the partial-volume rim to the air.
    assert dice(result.labels == 2, truth == 2) > 0.7
    void = result.voids[0]
    assert (void["z_px"], void["x_px"], void["y_px"]) == pytest.approx((18, 8.5, 3.5), abs=0.2)
    assert void["volume_mm3"] == void["volume_px3"] / 8
    model = METHODS[method](Volume.of(grey), histogram_of(Volume.of(grey)))
    block = next(blocks(Volume.of(grey), model.halo, None))
    copy, copied_block = pickle.loads(pickle.dumps((model, block)))
    np.testing.assert_array_equal(copy(copied_block)[0], model(block)[0])


def test_a_scatter_filled_ball_is_measured():
    grey, _ = block_with_ball(hole=0.75, noise=0.1)
    (void,) = sinospect.segment(grey).voids
    assert void["diameter_px"] == pytest.approx(16, abs=0.7)
    assert void["sphericity"] > 0.85


def test_the_slab_size_does_not_change_the_result():
    recipe = PorousVolume(structure="sponge", porosity=0.2, scale_px=3, blur_px=1, noise=0.3)
    grey, _ = recipe(np.random.default_rng(0), 48)
    whole = sinospect.segment(grey)
    for slab in (1, 5, 16):
        result = sinospect.segment(grey, slab=slab)
        np.testing.assert_array_equal(result.labels, whole.labels)
        assert result.voids == whole.voids


MOVES = {
    "turned": lambda grey: np.rot90(grey, axes=(1, 2)),
    "tipped": lambda grey: np.rot90(grey, axes=(0, 2)),
    "mirrored": lambda grey: grey[::-1, :, ::-1],
}


@pytest.mark.parametrize("method", ["mrf", "otsu"])
@pytest.mark.parametrize(("seed", "move"), list(enumerate(MOVES)))
def test_voids_move_with_the_volume_whatever_its_grey_scale(method, seed, move):
    rng, move = np.random.default_rng(seed), MOVES[move]
    recipe = PorousVolume(structure="bubbles", porosity=0.05, scale_px=4, blur_px=0.8, noise=0.08)
    grey, _ = recipe(rng, 48)
    before = sinospect.segment(grey, method)
    after = sinospect.segment(move(grey) * 10 ** rng.uniform(-1, 4) + rng.uniform(-9, 9), method)
    assert dice(after.labels == 2, move(before.labels) == 2) > 0.98
    # Two bubbles that just touch may be one void or two.
    assert after.regions.void_count == pytest.approx(before.regions.void_count, abs=1)
    middle = np.average(after.measures.centres, axis=0, weights=after.regions.voxels)
    assert middle == pytest.approx(ndimage.center_of_mass(move(before.labels) == 2), abs=0.2)


def test_type_scale_and_container_do_not_matter(tmp_path):
    grey, truth = block_with_ball()
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        file["scan"] = (grey * 100 + 50).astype(np.uint8)
        forms = [file["scan"], (grey * 900 - 1000).astype(">i2"), grey * 1e-6, truth == 1]
        for form in [*forms, (grey * 1e6).astype(np.int32), grey.astype(np.float16)]:
            assert np.mean(sinospect.segment(form).labels == truth) > 0.99


def test_a_few_wild_values_change_little():
    grey = block_with_ball()[0].astype(np.float32)
    labels, porosity = sinospect.segment(grey).labels, sinospect.porosity(grey).porosity
    grey[20:30, 30, 20] = 3e38
    assert np.mean(sinospect.segment(grey).labels == labels) > 0.999
    assert sinospect.porosity(grey).porosity == pytest.approx(porosity, abs=0.003)
    grey[:10] = -3e38
    with pytest.raises(sinospect.InputError, match="byte order"):
        sinospect.segment(grey)


def test_nan_and_padding_are_no_voids_and_no_phase():
    grey, truth = block_with_ball()
    grey[:, :3], grey[20, 30, 20] = np.nan, np.inf
    result = sinospect.segment(grey)
    assert len(result.voids) == 1
    assert np.mean(result.labels == truth) > 0.99
    cuboid = table2_cuboid(np.random.default_rng(0), 400, holes=3)
    cuboid.image[np.hypot(*np.ogrid[-1:1:400j, -1:1:400j]) > 1] = -1
    assert np.mean(sinospect.segment(cuboid.image).labels == cuboid.labels) > 0.995


def test_fbp_with_mrf_finds_a_void_and_an_inclusion():
    geometry = sinospect.ParallelBeam.evenly(200, 200)
    sinogram = np.random.default_rng(0).normal(0, 0.5, geometry.shape).astype(np.float32)
    for shape, weight in (((0, 0, 85, 70), 1), ((30, 10, 9, 9), -1), ((-25, -20, 12, 12), 2)):
        Ellipse(*shape).add_chords(sinogram, geometry, weight)
    found = {each.kind: each for each in SliceDetector(segment=Mrf())(sinogram, geometry).defects}
    measured = [
        (each.x_px, each.y_px, each.radius_px) for each in (found["void"], found["inclusion"])
    ]
    np.testing.assert_allclose(measured, [(30, 10, 9), (-25, -20, 12)], atol=0.6)
