from dataclasses import replace

import numpy as np
import pytest

from sinospect.simulation.chords import FORMS
from sinospect.simulation.solids import Solid, about_z, project_solids, random_axes
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.fan import FanBeam
from sinospect.tomography.geometry import ParallelBeam

ANGLES = np.array([0.3, 2.0, 4.4])
CONE = ConeBeam(
    angles_rad=ANGLES, columns=40, center=18.2, rows=30, center_row=11, source_px=70, roll_rad=0.1
)
BEAMS = [
    ParallelBeam(angles_rad=ANGLES, columns=40, center=21.5),
    FanBeam(angles_rad=ANGLES, columns=40, center=19, source_px=70),
    CONE,
]


def turned(form, **changes):
    solid = Solid(form, (2, -3, 15), (9, 5, 7), random_axes(np.random.default_rng(1)))
    return replace(solid, **changes)


@pytest.mark.parametrize("geometry", BEAMS, ids=["parallel", "fan", "cone"])
@pytest.mark.parametrize("form", FORMS)
def test_chords_are_the_length_of_each_ray_inside(form, geometry):
    solid = turned(form, within=Solid("cylinder", (0, 0, 15), (8, 8, 30)))
    out = np.zeros((3, 30, 40), np.float32)
    solid.add_chords(out, geometry, rays=1)
    points, directions = geometry.rays(2, range(0, 30, 3), range(0, 40, 2))
    steps = np.arange(-20, 20, 0.05)[:, None, None, None]
    marched = 0.05 * solid.contains(points + steps * directions).sum(axis=0)
    assert marched.max() > 4
    assert out[2, ::3, ::2] == pytest.approx(marched, abs=0.051)


@pytest.mark.parametrize(
    "solid",
    [
        *map(turned, FORMS),
        Solid.ball((3.3, 1.1, 14.6), 1.2),
        Solid("box", (0.3, 0, 15), (0.3, 9, 6)),
    ],
)
def test_each_parallel_view_holds_the_whole_volume(solid):
    views = project_solids([(solid, 1.0)], ParallelBeam.evenly(4, 40), 30)
    assert views.sum(axis=(1, 2)) == pytest.approx(solid.volume_px3, rel=0.04)


@pytest.mark.parametrize("form", FORMS)
def test_the_closed_forms_agree_with_quadrature(form):
    exact, sampled = turned(form), turned(form, within=Solid.ball((0, 0, 0), 99))
    assert sampled.volume_px3 == pytest.approx(exact.volume_px3, rel=0.02)
    assert sampled.centroid == pytest.approx(exact.centroid, abs=0.05)
    assert sampled.extent_px == pytest.approx(exact.extent_px, rel=0.04)


def test_turning_a_solid_is_turning_the_scanner_back():
    solid = turned("box", within=Solid.ball((0, 0, 15), 8))
    moved = project_solids([(solid.moved(about_z(0.5)), 1)], CONE, 30)
    back = project_solids([(solid, 1)], replace(CONE, angles_rad=ANGLES - 0.5), 30)
    assert moved == pytest.approx(back, abs=1e-3)
