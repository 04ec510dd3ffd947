import numpy as np
import pytest
from skimage.draw import polygon2mask

from sinospect import ParallelBeam, project
from sinospect.defects.shapes import rectangle
from sinospect.simulation.flaws import STYLES, random_shape
from sinospect.simulation.physics import Physics
from sinospect.tomography.geometry import Grid


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("seed", range(3))
def test_closed_forms_match_a_fine_raster(style, seed):
    shape = random_shape(np.random.default_rng(seed), style, 6.0, -9.0, 9.0)
    geometry, grid = ParallelBeam.evenly(13, 200, start=3), Grid.around(shape.outline, 1, 0.125)
    raster = polygon2mask(grid.shape, grid.to_pixels(shape.outline)[:, ::-1])
    chords = np.zeros(geometry.shape, dtype=np.float32)
    shape.add_chords(chords, geometry)
    assert np.abs(chords - project(raster, geometry, grid)).sum() < 0.03 * chords.sum()
    assert (shape.trace("void", geometry).mask(200) != (chords > 0)).sum() <= 1

    defect = shape.measure("void")
    assert defect.area_px2 == pytest.approx(raster.sum() / 64, rel=0.01)
    centroid = grid.to_points(np.argwhere(raster).mean(axis=0)[::-1])
    np.testing.assert_allclose((defect.x_px, defect.y_px), centroid, atol=0.1)


def test_a_rectangle_measures_as_drawn():
    defect = rectangle(3, 4, 10, 2, np.deg2rad(150)).measure("void")
    measures = defect.length_px, defect.width_px, defect.orientation_deg, defect.area_px2
    assert measures == pytest.approx((20, 4, 150, 80))


def test_counts_are_poisson_about_the_hardened_mean():
    physics = Physics(photons=50_000, blur_px=0.7, hardening=0.08)
    counts = 50_000 * np.exp(-physics.measure(np.full((300, 300), 1.5), np.random.default_rng(0)))
    mean = 50_000 * np.exp(-1.5 / 1.12)
    assert counts.mean() == pytest.approx(mean, rel=2e-4)
    assert counts.var() == pytest.approx(mean, rel=0.02)
