"""What the default detector must find, in slices and in volumes, through the public function."""

import subprocess
import sys

import numpy as np
import pytest
import scenes

from sinospect import Limits, ParallelBeam, detect
from sinospect.defects.shapes import Ellipse
from sinospect.evaluation.matching import match
from sinospect.inspection import slabs
from sinospect.simulation.castings import Castings
from sinospect.simulation.parts import VariedParts
from sinospect.simulation.physics import Physics
from sinospect.simulation.sample import generator
from sinospect.simulation.solids import Solid, project_solids

FULL = ParallelBeam.evenly(512, 512)
SMALL = ParallelBeam.evenly(150, 128)


def found_in(sinogram, geometry, **options):
    return detect(sinogram, np.rad2deg(geometry.angles_rad), **options)


@pytest.mark.parametrize(
    ("kind", "scans"),
    [("faint", 5), ("tiny", 2), ("crowd", 1), ("packed", 1), ("shallow", 2), ("huge", 2)],
)
def test_every_size_of_defect_is_found(kind, scans):
    family, counts = Castings(kinds=[kind], hosts=["plain"], instrument="plain"), np.zeros(3)
    for seed in range(scans):
        sample = family(np.random.default_rng([12, seed]), FULL)
        true, found = sample.truth.defects, found_in(sample.sinogram, FULL).defects
        counts += len(match(true, found)), len(true), len(found)
    assert counts[0] >= 0.95 * counts[1:].max()


@pytest.mark.parametrize("kind", ["crack", "surface_crack"])
@pytest.mark.parametrize("seed", range(2))
def test_a_crack_is_one_defect_from_end_to_end(kind, seed):
    family = Castings(kinds=[kind], hosts=["plain"], instrument="plain", defects=(1, 1))
    sample = family(np.random.default_rng([13, seed]), FULL)
    (true,), (found,) = sample.truth.defects, found_in(sample.sinogram, FULL).defects
    assert found.kind == "void"
    assert np.hypot(found.x_px - true.x_px, found.y_px - true.y_px) < 4
    assert found.extent_px == pytest.approx(true.length_px, rel=0.15)
    assert found.area_px2 == pytest.approx(true.area_px2, rel=0.3)


@pytest.mark.parametrize("photons", [3e3, 3e5])
def test_a_hard_beam_and_stripes_are_no_defects(photons):
    physics = Physics(photons=photons, blur_px=0.7, hardening=0.2, stripes=0.005, bands=0.02)
    family = Castings(kinds=["none"], hosts=["plain"], instrument=physics)
    for seed in range(2):
        sample = family(np.random.default_rng([14, seed]), FULL)
        assert not found_in(sample.sinogram, FULL).defects


@pytest.mark.parametrize("photons", [1e3, 2e4])
def test_a_void_of_the_detectable_size_is_found(photons):
    angles = scenes.degrees()

    def inspected(discs):
        return detect(
            scenes.counts(scenes.integrals([scenes.HOST, *discs], angles), photons), angles
        )

    radius = inspected([]).detectable_diameter_px / 2
    voids = [(x, y, radius, -1) for x in range(-100, 101, 50) for y in range(-110, 111, 70)]
    fine = np.mean(
        [
            scenes.integrals([scenes.HOST, *voids], angles, center=255.5 + k)
            for k in np.arange(-0.4, 0.5, 0.2)
        ],
        axis=0,
    )
    assert radius < 4
    found = detect(scenes.counts(fine, photons), angles).defects
    pairs = match([Ellipse(x, y, radius, radius).measure("void") for x, y, *_ in voids], found)
    assert len(pairs) >= 0.9 * max(len(voids), len(found))


def scanned(solids, rows):
    integrals = project_solids(solids, SMALL, rows) / 70
    return Physics(photons=3e4, blur_px=0.6, hardening=0.1).measure(
        integrals, np.random.default_rng(0)
    )


@pytest.fixture(scope="module")
def block():
    """A rod with a blind bore from its top, an upright crack, and balls at the seams of slabs."""
    rod = Solid("cylinder", (0, 0, 34), (52, 52, 28))
    balls = [Solid.ball((-25, 8 * k - 20, 16 + 8 * k), r) for k, r in enumerate([1.5, 2, 3, 4.5])]
    bore = Solid("cylinder", (20, -18, 14), (8, 8, 36), within=rod)
    crack = Solid("box", (18, 22, 35), (13, 1, 19))
    return balls, crack, scanned([(rod, 1), *((each, -1) for each in (bore, crack, *balls))], 68)


@pytest.mark.parametrize("voxels", [2**23, 16 * 128**2], ids=["whole", "in slabs"])
def test_a_volume_is_searched_in_3d(block, voxels, monkeypatch):
    balls, crack, projections = block
    monkeypatch.setattr(slabs, "_VOXELS", voxels)
    result = found_in(projections, SMALL)
    assert len(result.defects) == 5
    for solid, found in zip((crack, *balls[::-1]), result.defects, strict=True):
        assert (found.x_px, found.y_px, found.z_px) == pytest.approx(solid.centroid, abs=0.3)
        assert found.volume_px3 == pytest.approx(
            solid.volume_px3, rel=0.1 if solid in balls[1:] else 0.2
        )
    assert not result.findings.part[32][81, 84]  # the bore is air


def test_a_light_part_on_a_dense_one_is_searched():
    dense, light = (Solid("cylinder", (0, 0, z), (45, 45, 12)) for z in (4, 28))
    pore = Solid.ball((12, -9, 28), 4)
    (found,) = found_in(scanned([(dense, 2), (light, 0.2), (pore, -0.2)], 36), SMALL).defects
    assert (found.x_px, found.y_px, found.z_px) == pytest.approx(pore.centroid, abs=0.3)


def test_a_hole_of_a_third_of_the_part_fails_it():
    result = detect(scenes.scan(discs=[(30, 0, 90, -1)]), scenes.degrees())
    assert Limits(max_diameter="20px").judge(result).outcome == "fail"


def test_a_lower_least_score_only_adds_candidates():
    sample = Castings(kinds=["faint"], hosts=["mottle"])(np.random.default_rng(1), FULL)
    sure, more = (found_in(sample.sinogram, FULL, min_score=s).defects for s in (0.5, 0.01))
    assert len(match(sure, [each for each in more if each.score >= 0.5])) == len(sure) < len(more)


def test_a_complete_scan_needs_no_torch():
    program = (
        "import sys, numpy as np, sinospect; u = np.arange(64) - 31.5;"
        "view = np.sqrt(np.maximum(600 - u * u, 0));"
        "sinospect.detect(np.tile(view, (64, 1)), np.arange(64) * 180 / 64);"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_a_thin_plate_in_a_tall_scan_is_searched():
    angles = scenes.degrees(128)
    plate = scenes.integrals([(0, 0, 55, 1.0), (20, -10, 6, 1.5)], angles, 128)
    integrals = np.pad(plate[:, None].repeat(5, axis=1), ((0, 0), (12, 12), (0, 0)))
    found = detect(scenes.counts(integrals), angles)
    (pin,) = found.defects
    assert (pin.kind, round(pin.x_px), round(pin.y_px)) == ("inclusion", 20, -10)
    assert found.detectable_diameter_px < 5


@pytest.mark.parametrize(
    "index",
    [0, 84],
    ids=["a light piece with dense inclusions", "noisy and too wide"],
)
def test_all_of_the_material_is_searched(index):
    sample = VariedParts()(generator("val", 635, index), FULL)
    found = detect(sample.sinogram, scenes.degrees(512), center=255.5, values="integrals").defects
    compact = [each for each in sample.truth.defects if each.length_px < 3 * each.width_px]
    assert len(match(compact, found)) == len(compact) > 5
