import re
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from sinospect.errors import InputError
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.cone_projection import project_cone
from sinospect.tomography.fdk import Prefilter, backproject_cone, fdk, rows_needed
from sinospect.tomography.geometry import Grid

GRID = Grid.centred(64, 64)
Z = np.arange(40)[:, None, None]


def scan(arc=360, source_px=150, views=120, **changes):
    return replace(ConeBeam.evenly(views, 40, 64, source_px, arc), **changes)


def blob(centre, sigma):
    x, y, z = centre
    return np.exp(-((GRID.x - x) ** 2 + (GRID.y - y) ** 2 + (Z - z) ** 2) / (2 * sigma**2))


def blob_integrals(geometry, centre, sigma):
    views = []
    for view in range(geometry.views):
        points, directions = geometry.rays(view, np.arange(geometry.rows))
        way = centre - points
        miss = (way**2).sum(axis=-1) - (way * directions).sum(axis=-1) ** 2
        views.append(np.sqrt(2 * np.pi) * sigma * np.exp(-miss / (2 * sigma**2)))
    return np.array(views)


UNEVEN = np.sort(np.random.default_rng(0).uniform(0, 2 * np.pi, 400))
SCANS = {
    "full": scan(),
    "rolled": scan(center=35.2, roll_rad=0.05, center_row=22.3),
    "offset": scan(center=8.3, roll_rad=-0.02),
    "offset to the right": scan(center=54.0),
    "short": scan(210, center=33.0, roll_rad=0.03),
    "long short": scan(320),
    "backwards": scan(-215),
    "both ends": scan(angles_rad=np.linspace(0, 2 * np.pi, 121)),
    "two turns": scan(720, views=241),
    "two wedges": scan().select(np.r_[0:10, 22:45, 56:120]),
    "uneven": scan(angles_rad=UNEVEN),
}


@pytest.mark.parametrize("name", SCANS)
def test_fdk_returns_a_gaussian_blob_from_its_closed_form(name):
    centre = (14.2, -9.0, 24.6)
    volume = fdk(blob_integrals(SCANS[name], centre, 3), SCANS[name])
    assert np.abs(volume - blob(centre, 3)).max() < 0.04
    near = volume * (blob(centre, 3) > 0.1)
    found = [(near * axis).sum() / near.sum() for axis in (GRID.x, GRID.y, Z)]
    assert found == pytest.approx(centre, abs=0.05)


@pytest.mark.parametrize("source_px", [45, 80, 500])
def test_fdk_is_exact_for_an_endless_rod_at_any_cone_angle(source_px):
    geometry = scan(source_px=source_px)
    points, directions = geometry.rays(0, np.arange(40))
    level = np.hypot(directions[..., 0], directions[..., 1])
    miss = points[..., 0] * directions[..., 1] / level
    view = np.sqrt(2 * np.pi) * 6 * np.exp(-(miss**2) / 72) / level
    volume = fdk(np.broadcast_to(view, geometry.projections_shape), geometry)
    assert np.abs(volume - np.exp(-(GRID.x**2 + GRID.y**2) / 72)).max() < 0.01


@pytest.mark.parametrize("source_px", [40, 70, 400])
def test_backprojection_is_bilinear_interpolation_at_the_projected_points(source_px):
    geometry = scan(source_px=source_px, views=5, center_row=12.7)
    upright = geometry.upright()
    filtered = np.random.default_rng(1).random(upright.projections_shape, np.float32)
    volume = backproject_cone(filtered, 0, geometry, GRID, range(40))
    points = np.stack(np.broadcast_arrays(GRID.x, GRID.y, Z), axis=-1)
    inside = np.hypot(points[..., 0], points[..., 1]) <= geometry.field_radius
    columns, rows = upright.project(points[inside])
    scales = upright.project(points[inside] + (0, 0, 1))[1] - rows
    views = np.broadcast_to(np.arange(5), rows.shape)
    values = map_coordinates(filtered, [views, rows, columns], order=1, mode="nearest")
    assert volume[inside] == pytest.approx((values * scales**2).mean(axis=1), rel=1e-3)
    assert not volume[~inside].any()


@pytest.mark.parametrize("slices", [range(0, 3), range(11, 30), range(39, 40)])
def test_a_slab_needs_only_its_own_rows(slices):
    geometry = SCANS["rolled"]
    projections = np.random.default_rng(2).random(geometry.projections_shape)
    prefilter, rows = Prefilter(geometry), rows_needed(geometry, slices)
    window = [prefilter(view, k)[rows.start : rows.stop] for k, view in enumerate(projections)]
    slab = backproject_cone(window, rows.start, geometry, GRID, slices)
    assert slab == pytest.approx(fdk(projections, geometry)[slices.start : slices.stop], abs=1e-5)
    assert len(rows) < 30


@pytest.mark.parametrize("name", ["full", "rolled", "offset"])
def test_projection_of_a_gaussian_blob_has_its_closed_form(name):
    geometry, centre = SCANS[name].select(slice(0, None, 7)), (14.2, -9.0, 24.6)
    expected = blob_integrals(geometry, centre, 3)
    assert np.abs(project_cone(blob(centre, 3), geometry) - expected).max() < 0.025 * expected.max()


def test_a_cropped_volume_projects_as_the_whole_one():
    geometry, volume = SCANS["rolled"].select(slice(0, None, 11)), blob((14, -9, 24), 1.5)
    window = slice(28, 54), slice(33, 58)
    cropped = project_cone(volume[14:35, *window], geometry, GRID.crop(*window), first_z=14)
    assert cropped == pytest.approx(project_cone(volume, geometry), abs=1e-3)


@pytest.mark.parametrize("name", ["full", "rolled"])
def test_points_within_the_seen_radius_stay_on_the_detector(name):
    geometry, z = SCANS[name], np.arange(2, 38)
    radii = geometry.seen_radius(z)
    rows = geometry.project(np.stack([radii, 0 * z, z], axis=1))[1]
    assert radii.min() > 0 and radii.max() == geometry.field_radius
    assert -0.5 - 1e-6 <= rows.min() < 2 and 37 < rows.max() <= 39.5 + 1e-6


def test_projections_that_do_not_fit_are_refused():
    with pytest.raises(InputError, match="do not fit"):
        fdk(np.zeros((120, 64, 40)), scan())
    with pytest.raises(InputError, match="is in the volume"):
        project_cone(np.zeros((4, 64, 64)), scan(source_px=40))


@pytest.mark.skipif(not find_spec("itk"), reason="needs itk-rtk, of the peers extra")
def test_fdk_agrees_with_rtk():
    script = Path(__file__).parents[2] / "scripts" / "compare_rtk.py"
    printed = subprocess.check_output([sys.executable, script, "48", "90"], encoding="utf-8")
    full, short = map(float, re.findall(r"difference ([.\d]+)", printed))
    assert full < 0.001 and short < 0.02
