"""Few views, short arcs and missing wedges."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import scenes

from sinospect.defects.shapes import Ellipse, rectangle
from sinospect.detection.incomplete import IncompleteDetector, is_incomplete
from sinospect.detection.incomplete.rays import Rays
from sinospect.detection.incomplete.silhouette import Silhouette
from sinospect.evaluation.matching import match
from sinospect.simulation.perforated import PerforatedParts
from sinospect.tomography.fan import FanBeam
from sinospect.tomography.geometry import Grid, ParallelBeam

GRID = Grid.centred(512, 512)
WEDGES = np.r_[0:30, 70:120, 160:180].astype(float)


def beam(angles, source_px=None, columns=512):
    parallel = ParallelBeam.from_degrees(angles, columns)
    if source_px is None:
        return parallel
    return FanBeam(
        angles_rad=parallel.angles_rad, columns=columns, center=parallel.center, source_px=source_px
    )


def noisy(integrals, hardening=0.1):
    hardened = integrals / (1 + hardening * integrals / integrals.max())
    return -np.log(scenes.counts(hardened) / 40_000).astype(np.float32)


def called(findings):
    return [each for each in findings.regions if each.score >= 0.5]


@pytest.mark.parametrize(
    ("angles", "incomplete"),
    [
        (scenes.degrees(512), False),
        (scenes.degrees(300, 360), False),
        (np.arange(233) * 111.246, False),
        (scenes.degrees(32), True),
        (scenes.degrees(100, 360), True),
        (scenes.degrees(400, 120), True),
        (WEDGES, True),
    ],
)
def test_which_scans_are_incomplete(angles, incomplete):
    assert is_incomplete(beam(angles)) == incomplete


@pytest.mark.parametrize("source_px", [None, 2800, 600])
def test_the_rays_give_a_discs_chords_and_have_an_exact_transpose(source_px):
    angles, rng = scenes.degrees(24, 360, 5), np.random.default_rng(0)
    sinogram = scenes.integrals([(60, -45, 110, 1)], angles, source_px=source_px)
    rays = Rays.of(sinogram, beam(angles, source_px), 256, 128)
    grid = rays.grid
    disc = np.clip((110 - np.hypot(grid.x - 60, grid.y + 45)) / 4 + 0.5, 0, 1).astype(np.float32)
    assert np.abs(4 * rays.project(disc) - rays.measured).mean() < 0.005 * rays.measured.mean()
    image, values = (rng.random(each.shape, np.float32) for each in (disc, rays.measured))
    image *= rays.field
    forward, back = np.vdot(rays.project(image), values), np.vdot(image, rays.backproject(values))
    assert forward == pytest.approx(back, rel=1e-4)


def test_the_silhouette_gives_an_ellipse_from_a_short_arc_and_doubts_a_block():
    geometry = ParallelBeam.evenly(90, 512, arc=90, start=20)
    ellipse, block = np.zeros((2, *geometry.shape), np.float32)
    Ellipse(12, -7, 210, 170, 0.6).add_chords(ellipse, geometry)
    rectangle(0, 0, 160, 160).add_chords(block, geometry)
    found = Silhouette.of(ellipse, geometry)
    np.testing.assert_allclose(found.centre, (12, -7), atol=0.5)
    np.testing.assert_allclose(np.sqrt(np.linalg.eigvalsh(found.form)), (170, 210), atol=3)
    assert found.misfit_px < 0.5
    assert Silhouette.of(block, geometry).misfit_px > 2


@pytest.mark.parametrize(
    "angles",
    [scenes.degrees(24), scenes.degrees(90, 250, 190), WEDGES],
    ids=["few views", "short arc", "wedges"],
)
def test_defects_are_found_in_any_unit(angles):
    sinogram = noisy(scenes.integrals([scenes.HOST, *scenes.DEFECTS], angles))
    detector = pickle.loads(pickle.dumps(IncompleteDetector()))
    found = detector(sinogram * 1e4, beam(angles)).above(0.5).defects
    scenes.assert_found(found, px=1, radius=0.1)


def test_a_wide_fan_of_few_views_is_worked_on_as_measured():
    angles = scenes.degrees(25, 360)
    sinogram = noisy(scenes.integrals([scenes.HOST, *scenes.DEFECTS], angles, source_px=700))
    findings = IncompleteDetector().findings(sinogram, beam(angles, 700), GRID)
    sizes = sorted(np.sqrt(each.size / np.pi) for each in called(findings))
    assert sizes == pytest.approx([7, 11, 18], rel=0.1)
    assert findings.part[0].sum() == pytest.approx(np.pi * 200**2, rel=0.02)
    assert findings.doubts == ()


def test_crowded_holes_from_a_quarter_turn():
    geometry, counts = ParallelBeam.evenly(120, 512, arc=90), np.zeros(3)
    for seed in range(3):
        sample = PerforatedParts()(np.random.default_rng(seed), geometry)
        found = IncompleteDetector()(sample.sinogram, geometry).above(0.5).defects
        counts += len(match(sample.truth.defects, found)), len(sample.truth.defects), len(found)
    assert counts[0] >= 0.8 * counts[1:].max()


def test_a_large_void_a_crack_and_a_pore_of_the_stated_size():
    geometry = ParallelBeam.evenly(64, 512)
    sinogram = np.zeros(geometry.shape, np.float32)
    Ellipse(0, 0, 220, 200).add_chords(sinogram, geometry)
    empty = IncompleteDetector().findings(noisy(sinogram), geometry, GRID)
    assert called(empty) == []
    size = empty.detectable_diameter_px
    assert 3 < size < 8
    pore = Ellipse(120, -60, size / 2, size / 2)
    shapes = [pore, rectangle(90, 90, 35, 1, 0.4), Ellipse(-70, 0, 95, 85)]
    for shape in shapes:
        shape.add_chords(sinogram, geometry, -1)
    found = called(IncompleteDetector().findings(noisy(sinogram), geometry, GRID))
    areas = [shape.measure("void").area_px2 for shape in shapes]
    assert sorted(each.size for each in found) == pytest.approx(areas, rel=0.3)


@pytest.mark.parametrize(
    ("angles", "radius", "off", "doubt"),
    [
        (scenes.degrees(10), 200, 0, "only 10 directions"),
        (scenes.degrees(45, 90), 200, 0, "wedge of 90°"),
        (scenes.degrees(32), 300, 0, "leaves the detector"),
        (scenes.degrees(41, 360), 200, 9, "check the centre"),
    ],
)
def test_what_could_not_be_judged_is_said(angles, radius, off, doubt):
    sinogram = noisy(scenes.integrals([(0, 0, radius, 1), *scenes.DEFECTS], angles))
    geometry = replace(beam(angles), center=255.5 + off)
    assert doubt in " ".join(IncompleteDetector().findings(sinogram, geometry, GRID).doubts)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_row_of_air_holds_no_part(noise):
    geometry = ParallelBeam.evenly(32, 512)
    air = np.random.default_rng(0).normal(0, noise, geometry.shape)
    findings = IncompleteDetector().findings(air, geometry, GRID)
    assert not findings.regions
    assert not findings.part[0].any()
