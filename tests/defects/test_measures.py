import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist, pdist
from scipy.spatial.transform import Rotation
from voxel_scenes import mask_of, measured, painted, region

import sinospect
from sinospect.defects import extents
from sinospect.defects.region import Region
from sinospect.defects.shapes import Ellipse, rectangle
from sinospect.defects.stacking import part_of, stack
from sinospect.simulation.solids import Solid
from sinospect.tomography.geometry import Grid
from sinospect.volumes import regions as labelling
from sinospect.volumes import runs

SHAPE, MIDDLE = (90, 90, 90), np.array([0, 0, 44.5])
BALL = mask_of(Solid.ball(MIDDLE, 43), SHAPE)


def turned(form, half_axes, rng, centre=MIDDLE):
    axes = Rotation.random(random_state=rng).as_matrix()
    return Solid(form, centre + rng.uniform(-0.5, 0.5, 3), half_axes, axes)


@pytest.mark.parametrize(
    ("form", "half_axes", "extent", "shape"),
    [
        ("ellipsoid", (2, 2, 2), 4, "round"),
        ("ellipsoid", (15, 13, 12), 30, "round"),
        ("ellipsoid", (29.5, 24, 1.5), 59, "flat"),
        ("ellipsoid", (30.5, 2.5, 2.5), 61, "elongated"),
        ("cylinder", (1.5, 1.5, 30), np.hypot(3, 60), "elongated"),
        ("box", (18, 12, 1), 2 * np.sqrt(469), "flat"),
    ],
)
def test_extent_and_shape_at_any_orientation(form, half_axes, extent, shape):
    rng = np.random.default_rng(0)
    for _ in range(6):
        solid = turned(form, half_axes, rng)
        (found,) = measured([region(solid, SHAPE)], BALL).defects()
        assert found.extent_px == pytest.approx(extent, abs=2)
        assert (found.shape, found.location) == (shape, "enclosed")
        assert (found.x_px, found.y_px, found.z_px) == pytest.approx(solid.centre, abs=0.6)
        normal = np.array([found.normal_x, found.normal_y, found.normal_z])
        assert abs(normal @ solid.axes[2]) > 0.999 if shape == "flat" else np.isnan(normal).all()


def test_depth_and_gap_of_balls_in_a_ball():
    rng = np.random.default_rng(1)
    for _ in range(12):
        radii, gap = rng.uniform(2, 6, 2), rng.uniform(2, 12)
        one = rng.uniform(-7, 7, 3)
        other = one + Rotation.random(random_state=rng).apply([radii.sum() + gap, 0, 0])
        balls = [
            Solid.ball(MIDDLE + centre, r) for centre, r in zip((one, other), radii, strict=True)
        ]
        found = measured([region(each, SHAPE) for each in balls], BALL).columns
        depths = 43 - np.linalg.norm([one, other], axis=1) - radii
        assert found["depth_px"] == pytest.approx(depths, abs=1)
        assert found["gap_px"] == pytest.approx([gap, gap], abs=1)


@pytest.mark.parametrize("seed", range(6))
def test_ragged_voids_are_measured_as_by_brute_force_in_any_slabs(seed, monkeypatch):
    if seed % 3:
        monkeypatch.setattr(labelling, "_SLAB_VOXELS", 1)
        monkeypatch.setattr(runs, "_RUNS_IN_A_BATCH", 40 * seed)
    spacing, rng = np.array([2.0 if seed > 3 else 1.0, 1, 1]), np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.normal(size=(1 if seed == 3 else 36, 44, 40)), 1.2)
    result = sinospect.segment(field < 1.4 * field.std(), "otsu", voxel_mm=tuple(spacing))
    ids, air = result.defect_labels[:], result.regions.labels[:] == 0
    np.testing.assert_array_equal(ids > 0, result.regions.labels[:] == 2)
    to_air = ndimage.distance_transform_edt(~air, spacing)
    assert len(result.voids) > 5
    for void in result.voids:
        own = ids == void["id"]
        points, others = (np.argwhere(each) * spacing for each in (own, (ids > 0) & ~own))
        assert void["volume_px3" if len(ids) > 1 else "area_px2"] == own.sum()
        assert [void[key] for key in ("z_px", "row", "column")] == pytest.approx(
            ndimage.center_of_mass(own)
        )
        assert 0 <= void["extent_mm"] - pdist(points).max(initial=0) + 1e-9 < spacing.max() + 0.6
        for key, apart in (
            ("depth_mm", to_air[own].min()),
            ("gap_mm", cdist(points, others).min()),
        ):
            assert void[key] == pytest.approx(0 if apart < 2 else apart - 0.8)


def test_many_points_have_the_diameter_that_every_pair_gives():
    points = np.random.default_rng(0).normal(size=(2500, 3))
    points *= (300, 290, 280) / np.linalg.norm(points, axis=1, keepdims=True)
    assert extents.diameters(points, [0]) == pytest.approx([pdist(points).max()], rel=0.002)


@pytest.mark.parametrize(
    ("shape", "spacing", "half_axes", "expected"),
    [
        ((41, 41, 41), (1, 1, 1), (15, 15, 15), 1),
        ((21, 41, 41), (2, 1, 1), (16, 16, 16), 1),
        ((21, 21, 61), (1, 1, 1), (8, 8, 24), 0.8463),  # a prolate spheroid's closed form
        ((1, 31, 81), (1, 1, 1), (1, 12, 36), 0.8143),  # an ellipse's, by Ramanujan
    ],
)
@pytest.mark.parametrize("runs_at_once", [30, 10**6])
def test_sphericity_of_ellipsoids(shape, spacing, half_axes, expected, runs_at_once, monkeypatch):
    monkeypatch.setattr(labelling, "_SLAB_VOXELS", 1)
    monkeypatch.setattr(runs, "_RUNS_IN_A_BATCH", runs_at_once)
    places = np.moveaxis(np.indices(shape), 0, -1) - np.array(shape) // 2
    material = np.linalg.norm(places * spacing / half_axes, axis=-1) >= 1
    (void,) = sinospect.segment(material, "otsu", voxel_mm=spacing).voids
    assert void["sphericity"] == pytest.approx(expected, abs=0.025)
    assert void["extent_mm"] == pytest.approx(2 * max(half_axes), abs=1)
    assert void["depth_px"] is void["gap_px"] is None


def test_where_a_defect_lies_and_a_ragged_shape():
    rod = mask_of(Solid("cylinder", MIDDLE, (40, 40, 99)), SHAPE)
    crack = Solid(
        "ellipsoid", (38, 0, 30), (12, 1.2, 9), within=Solid("cylinder", MIDDLE, (40, 40, 99))
    )
    lobes = [
        region(Solid.ball((x, y, 60), 5), SHAPE) for x, y in ((0, 0), (8, 0), (0, 8), (-7, -5))
    ]
    cluster = Region(kind="void", corner=(0, 0, 0), mask=painted(lobes, SHAPE) > 0)
    found = measured([region(crack, SHAPE), region(Solid.ball((0, 9, 1), 5), SHAPE), cluster], rod)
    assert found.columns["location"].tolist() == ["surface", "cut", "enclosed"]
    assert (found.columns["depth_px"][0], found.columns["shape"][2]) == (0, "irregular")


def test_shares_give_the_size_and_the_centre_of_a_blurred_pore():
    share = np.zeros((3, 3, 3), np.float32)
    share[1, 1, 1:] = 0.6, 0.2
    pore = Region(kind="void", corner=(40, 40, 40), mask=share > 0, share=share)
    (found,) = measured([pore], BALL).records()
    assert (found["volume_px3"], found["column"], found["z_px"]) == pytest.approx((0.8, 41.25, 41))


@pytest.mark.parametrize(
    ("shape", "area", "extent"),
    [(Ellipse(5.3, -7.1, 9, 4, 0.6), 36 * np.pi, 18), (rectangle(5.3, -7.1, 20, 0.3, 1), 24, 40)],
)
def test_an_outline_is_measured_between_pixels(shape, area, extent):
    outlined = Region.from_outline("void", shape.outline, Grid.centred(90, 90))
    (found,) = measured([outlined], BALL[45:46]).defects()
    assert (found.x_px, found.y_px, found.extent_px) == pytest.approx((5.3, -7.1, extent), abs=0.01)
    assert [found.area_px2, outlined.share.sum()] == pytest.approx([area, area], rel=0.02)
    assert ndimage.label(outlined.mask[0], np.ones((3, 3)))[1] == 1


def test_sections_stack_into_balls_across_a_missed_row():
    sections = [
        Region.from_outline("void", Ellipse(x, 4, r, r).outline, Grid.centred(90, 90), z=z)
        for x in (-10.2, 10.2)
        for z, r in zip(range(36, 55), np.sqrt(100 - np.arange(-9, 10) ** 2), strict=True)
        if z != 42
    ]
    found = measured(stack(sections), BALL).columns
    assert found["radius_px"] == pytest.approx([10, 10], abs=0.1)
    assert found["x_px"] == pytest.approx([-10.2, 10.2], abs=0.05)


def test_the_part_in_a_slice_takes_in_its_holes_and_a_dense_pin():
    disc, noise = BALL[45], np.random.default_rng(0).normal(0, 0.1, (90, 90))
    image = disc + noise
    image[30:40, 30:40] -= 1
    image[50:62, 50:62] += 8
    assert (part_of(image) != disc).mean() < 0.01
    assert not part_of(noise).any()
