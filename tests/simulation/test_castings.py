from itertools import combinations

import cv2
import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from sinospect import InputError
from sinospect.defects.shapes import Ellipse, Polygon, rectangle
from sinospect.simulation.casting_flaws import Section, plant
from sinospect.simulation.casting_hosts import casting_host
from sinospect.simulation.castings import Castings
from sinospect.simulation.hosts import Region
from sinospect.simulation.physics import Physics
from sinospect.simulation.populations import POPULATIONS
from sinospect.simulation.solid_castings import SolidCastings
from sinospect.simulation.solid_hosts import level_at
from sinospect.simulation.solids import project_solids
from sinospect.simulation.strips import add_strips
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.geometry import ParallelBeam
from sinospect.tomography.outlines import enclosed

FEW = ParallelBeam.evenly(6, 512)
DISC = [Region(Polygon(Ellipse(0, 0, 200, 200).measure("void").ellipse(720)), 1.0, 1.0)]
rng = np.random.default_rng


def planted(kind, seed=0):
    return plant(rng(seed), Section(DISC, 255), POPULATIONS[kind])


@pytest.mark.parametrize(
    "shape",
    [
        Ellipse(3.3, -2, 9, 0.3, 0.4),
        rectangle(0.2, 5, 20, 0.3),
        Polygon(DISC[0].shape.outline[::-1] / 9),
    ],
)
def test_strips_are_the_mean_of_many_narrow_rays(shape):
    geometry, fine = ParallelBeam.evenly(4, 64), ParallelBeam.evenly(4, 64 * 200)
    strips, rays = np.zeros(geometry.shape), np.zeros(fine.shape)
    add_strips(strips, shape, geometry)
    Polygon(200 * shape.outline).add_chords(rays, fine, 1 / 200)
    assert strips == pytest.approx(rays.reshape(4, 64, 200).mean(axis=2), rel=0.01, abs=0.02)
    assert strips.sum(axis=1) == pytest.approx(shape.measure("void").area_px2)


@pytest.mark.parametrize("style", Castings.HOSTS)
def test_no_host_encloses_a_cavity(style):
    for seed in range(6):
        levels = Section(casting_host(rng(seed), style, 100), 100).levels
        assert levels.max() > 0
        assert not enclosed(levels > 0).any()


@pytest.mark.parametrize("kind", sorted(set(POPULATIONS) - {"none"}))
def test_a_view_loses_exactly_what_the_truth_holds(kind):
    ideal = {"hosts": ["round"], "instrument": Physics()}
    sample = Castings(kinds=[kind], **ideal)(rng(3), FEW)
    without = Castings(kinds=["none"], **ideal)(rng(3), FEW)
    added = sum(defect.contrast * defect.area_px2 for defect in sample.truth.defects)
    assert sample.truth.defects
    assert (sample.sinogram - without.sinogram).sum(axis=1) == pytest.approx(added, rel=0.02)


def test_crowds_are_complete_and_apart():
    pores = np.array([(f.shape.x, f.shape.y, f.shape.a) for f in planted("crowd")])
    assert len(pores) == 300
    assert (pdist(pores[:, :2]) - pdist(pores[:, 2:], lambda a, b: a[0] + b[0])).min() >= 2


def test_packed_pores_fill_a_quarter():
    assert len(planted("packed")) * 4**2 / 200**2 == pytest.approx(0.25, abs=0.01)


def test_shallow_pores_have_their_depth():
    depths = [200 - np.hypot(f.shape.x, f.shape.y) - f.shape.a for f in planted("shallow")]
    assert len(depths) >= 4
    assert 2.45 < min(depths) < max(depths) < 5.05


@pytest.mark.parametrize("seed", range(4))
def test_surface_cracks_start_at_the_surface_and_others_are_enclosed(seed):
    for kind, (least, most) in {"surface_crack": (199.99, 200.01), "crack": (0, 198.5)}.items():
        reaches = [np.hypot(*flaw.shape.outline.T).max() for flaw in planted(kind, seed)]
        assert least < min(reaches) <= max(reaches) < most


def test_no_defect_lies_in_another():
    family = Castings(kinds=["ordinary", "faint", "huge"], hosts=["small", "round"], defects=(8, 8))
    for seed in range(6):
        outlines = [trace.outline for trace in family(rng(seed), FEW).truth.traces]
        for one, other in combinations(outlines, 2):
            assert cdist(one, other).min() > 1.5
            for a, b in ((one, other), (other, one)):
                assert cv2.pointPolygonTest(a.astype(np.float32), b[0].tolist(), False) < 0


@pytest.mark.parametrize("columns", [128, 1024])
def test_the_mix_is_finite_and_repeatable(columns):
    geometry = ParallelBeam.evenly(4, columns)
    for seed in range(2048 // columns):
        one, again = (Castings()(rng(seed), geometry).sinogram for _ in range(2))
        assert np.isfinite(one).all()
        assert np.array_equal(one, again)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"kinds": ["pores"]}, "choose the kinds from huge"),
        ({"kinds": []}, "choose the kinds"),
        ({"hosts": ["rod"]}, "choose the hosts from plain"),
        ({"instrument": "ideal"}, "plain, varied"),
        ({"radius_px": (4, 2)}, "lower end first"),
    ],
)
def test_bad_settings_are_refused(settings, words):
    with pytest.raises(InputError, match=words):
        Castings(**settings)


def test_a_polychromatic_beam_hardens():
    true = np.array([[1e-3, 1, 2, 3]])
    measured = Physics(photoelectric=0.6).measure(true, rng(0))[0]
    assert measured[0] == pytest.approx(1e-3, rel=0.01)
    assert (np.diff(np.diff(measured)) < 0).all()
    assert 0.4 * 3 < measured[3] < 0.9 * 3


def test_bands_are_the_same_in_every_view_and_row():
    gain = Physics(bands=0.03).measure(np.zeros((3, 5, 400)), rng(1))
    assert np.ptp(gain, axis=(0, 1)).max() == 0
    assert 4 <= np.count_nonzero(gain[0, 0]) <= 64


@pytest.mark.parametrize(
    ("host", "kind"),
    [
        *(("rod", "surface_crack"), ("bar", "crack"), ("block", "huge"), ("bored", "shallow")),
        *(("pinned", "tiny"), ("flange", "tiny"), ("stepped", "fusion"), ("lobed", "shrinkage")),
        *(("halves", "ordinary"), ("pieces", "dense")),
    ],
)
def test_solid_defects_lie_in_the_material_and_in_view(host, kind):
    geometry = ConeBeam.evenly(5, 48, 96, source_px=300)
    scan = SolidCastings(kinds=[kind], hosts=[host], instrument=Physics())(rng(2), geometry)
    assert scan.flaws
    for flaw in scan.flaws:
        points = flaw.solid.surface
        points = points[flaw.solid.grown(1e-6).contains(points)]
        columns, rows = geometry.project(points)
        assert (level_at(scan.host, points) > 0).all()
        assert 0 <= rows.min() < rows.max() <= 47
        assert 0 <= columns.min() < columns.max() <= 95
    solids = [*scan.host, *((flaw.solid, flaw.contrast) for flaw in scan.flaws)]
    exact = project_solids(solids, geometry, 48).clip(0) * scan.unit
    assert scan.projections == pytest.approx(exact, abs=1e-4)


def test_a_textured_rod_is_scanned_in_a_parallel_beam():
    wood = SolidCastings(kinds=["none"], hosts=["wood"], instrument=Physics())
    scan = wood(rng(0), ParallelBeam.evenly(3, 64), rows=8)
    plain = project_solids(scan.host, scan.geometry, 8) * scan.unit
    assert 0.001 < np.abs(scan.projections - plain).max() / plain.max() < 0.2
    with pytest.raises(InputError, match="rows"):
        wood(rng(0), scan.geometry)
