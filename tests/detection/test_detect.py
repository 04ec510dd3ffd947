"""The packaged model, through the public function."""

import numpy as np
import pytest
import scenes
import tifffile
from skimage.measure import label
from skimage.transform import iradon

from sinospect import ParallelBeam, detect
from sinospect.defects.shapes import Ellipse, rectangle
from sinospect.simulation.flaws import honeycomb
from sinospect.simulation.hosts import Region
from sinospect.simulation.parts import line_integrals
from sinospect.simulation.sample import Flaw

ANGLES = scenes.degrees()


@pytest.mark.parametrize(
    ("angles", "geometry"),
    [
        (ANGLES, {}),
        (scenes.degrees(300, 360), {"columns": 471, "center": 241.7}),
        (scenes.degrees(200, -180), {"columns": 701, "center": 230.0}),
        (np.arange(233) * 111.246, {}),
        (scenes.degrees(400, 360), {"columns": 290, "center": 50.0}),
    ],
)
def test_the_same_defects_are_found_in_any_geometry(angles, geometry):
    scenes.assert_found(detect(scenes.scan(angles, **geometry), angles).defects)


def test_32_views_are_enough():
    angles = scenes.degrees(32)
    scenes.assert_found(detect(scenes.scan(angles), angles).defects, radius=0.08)


def test_a_short_arc_is_enough_given_the_centre():
    angles = scenes.degrees(120, 60)
    found = detect(scenes.scan(angles), angles, center=255.5).defects
    scenes.assert_found(found, px=2, radius=0.15)


@pytest.mark.parametrize("scale", [0.28, 2.5])
def test_narrow_and_wide_detectors(scale):
    discs = [(0, 0, 200, 1), (-70, 55, 40, -1), (90, -20, 16, 1.5)]
    discs = [(x * scale, y * scale, r * scale, mu) for x, y, r, mu in discs]
    discs += [(30, -300, 4, -1)] * (scale > 1)
    angles = scenes.degrees(int(400 * scale))
    found = detect(scenes.integrals(discs, angles, int(512 * scale)), angles).defects
    scenes.assert_found(found, discs[1:])
    assert found[0].contrast == pytest.approx(-1, abs=0.05)


@pytest.mark.parametrize(
    "discs",
    [
        [],
        [(0, 0, 12, -1)],
        [(0, 0, 6, 2)],
        [(40, 40, 15, -1), (40, 74, 15, -1)],
        [
            (x, y, 9, -1 if (x + y) % 120 else 1)
            for x in range(-120, 121, 60)
            for y in (-90, -30, 30, 90)
        ],
    ],
    ids=["defect-free", "void on the axis", "inclusion on the axis", "thin wall", "crowd"],
)
def test_awkward_scenes(discs):
    scenes.assert_found(detect(scenes.scan(discs=discs), ANGLES).defects, discs)


def test_a_bore_that_a_slice_shows_no_opening_of_is_reported():
    discs = [(0, 0, 120, -1), (0, 160, 8, -1)]
    scenes.assert_found(detect(scenes.scan(discs=discs), ANGLES).defects, discs)


def test_long_slots_and_thin_walled_cells():
    geometry, disc = ParallelBeam.evenly(256, 512), Ellipse(0, 0, 230, 230)
    slots = [rectangle(10 * k, 55 * k, 110, 12, 0.2) for k in (-1, 0, 1)]
    for holes in (slots, honeycomb(np.random.default_rng(5), disc, 9)):
        flaws = [Flaw(hole, -1) for hole in holes]
        found = detect(scenes.counts(line_integrals([Region(disc, 1, 1)], flaws, geometry)), ANGLES)
        true = [hole.measure("void") for hole in holes]
        scenes.assert_found(found.defects, [(d.x_px, d.y_px, d.radius_px, -1) for d in true], px=1)


def test_shape_contrast_and_mask():
    geometry, crack = ParallelBeam.evenly(256, 512), rectangle(-40, 60, 35, 3, np.deg2rad(30))
    sinogram, chords = np.zeros((2, *geometry.shape), dtype=np.float32)
    Ellipse(0, 0, 220, 180).add_chords(sinogram, geometry, 0.01)
    crack.add_chords(chords, geometry)
    result = detect(sinogram - 0.01 * chords, ANGLES)
    (defect,) = result.defects
    assert (defect.length_px, defect.width_px) == pytest.approx((70, 6), abs=1)
    assert defect.orientation_deg == pytest.approx(30, abs=0.5)
    assert defect.contrast == pytest.approx(-0.01, rel=0.1)
    assert (result.mask() != (chords > 0)).sum() < 0.03 * (chords > 0).sum()


def test_the_neutron_rods_lie_where_an_independent_fbp_shows_them(measured):
    counts = tifffile.imread(next((measured / "sinograms/neutron_rods").glob("*.tif")))
    angles = np.linspace(0, 360, len(counts))
    result = detect(counts, angles)
    assert result.settings["center"] == pytest.approx(245.1, abs=0.3)

    counts = np.where(counts == 0, np.roll(counts, 1, axis=1), counts)[:, :491]
    image = iradon(-np.log(counts / np.median(counts[:, :20])).T, angles, filter_name="hann")
    found = np.array([(defect.x_px, defect.y_px) for defect in result.defects])
    for row, column in [(140, 243), (190, 165), (280, 170), (272, 330)]:  # somewhere in each rod
        window = image[row - 40 : row + 40, column - 40 : column + 40]
        regions = label(window > 0.6 * np.median(window[30:50, 30:50]))
        down, across = np.argwhere(regions == regions[40, 40]).mean(axis=0) - 40
        row, column = row + down, column + across
        errors = np.hypot(*(found - (column - 245, 245 - row)).T)
        assert errors.min() < 1.5
        found = np.delete(found, errors.argmin(), axis=0)
    faint_fifth_rod = (80, 63)
    assert len(found) <= 1
    assert all(np.hypot(*(rest - faint_fifth_rod)) < 8 for rest in found)
