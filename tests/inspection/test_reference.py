"""Inspection against a reference, on small designed parts."""

import json
import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import sinospect
from sinospect.datasets.production import Production
from sinospect.evaluation.matching import match
from sinospect.inspection.reference.ellipsoids import Ellipsoid
from sinospect.inspection.reference.frames import Beam, unrolled, upright
from sinospect.inspection.reference.pose import Pose
from sinospect.inspection.reference.prediction import RayTable
from sinospect.simulation.designed import DesignedPart
from sinospect.simulation.physics import PLAIN_INSTRUMENT, Physics
from sinospect.simulation.solids import Solid, about_z, project_solids
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.fan import FanBeam
from sinospect.tomography.geometry import ParallelBeam

LINE = Production(columns=256, reference_views=512, views=8)
SMOOTH = Physics(blur_px=1.2)


@cache
def designed(design="plate"):
    line = replace(LINE, design=design)
    good = line.good(np.random.default_rng(0))
    return good, line.reference(good)


def right(truth, found):
    return len(match(truth, found.defects)) == len(truth) == len(found.defects)


def inspected(part, seed=0, design="plate", views=8, **options):
    scanned = replace(LINE, views=views).scanned(part, np.random.default_rng(seed))
    reference = designed(design)[1]
    found = sinospect.detect(scanned.integrals, scanned.angles, reference=reference, **options)
    return scanned.truth, found


def beam(kind, degrees, columns=96, center=45.2):
    given = {"angles_rad": np.deg2rad(degrees), "columns": columns, "center": center}
    if kind == "cone":
        return ConeBeam(**given, source_px=400, rows=40, center_row=19.5)
    return FanBeam(**given, source_px=200) if kind == "fan" else ParallelBeam(**given)


@pytest.mark.parametrize(
    ("kind", "arc"), [("parallel", 180), ("parallel", 360), ("fan", 230), ("cone", 360)]
)
def test_the_reference_predicts_the_exact_rays_of_a_moved_part(kind, arc):
    rows, rng = 40 if kind == "cone" else 1, np.random.default_rng(1)
    middle = (rows - 1) / 2
    solids = [Solid("ellipsoid", (3, -2, middle), (28, 17, 11)), Solid.ball((14, 4, middle), 6)]
    full, few = beam(kind, np.arange(arc)), beam(kind, rng.uniform(0, 360, 5))
    pose = Pose(2.1, 6.0, -4.5, 2.0 * (rows > 1))
    moved = [solid.moved(about_z(pose.turn_rad), (pose.x, pose.y, pose.z)) for solid in solids]
    good, part = (
        SMOOTH.measure(project_solids([(each, 0.01) for each in some], geometry, rows), rng)
        for some, geometry in ((solids, full), (moved, few))
    )
    table = RayTable.of(good, Beam.of(full), (3, -2), 36)
    rays, known = table.predict(few.angles_rad, np.arange(96) - few.center, pose)
    assert known.all()
    assert np.sqrt(np.mean((rays - part) ** 2)) < 0.004 * part.max()


def test_an_ellipsoids_shadow_is_that_of_the_solid():
    geometry, rng = beam("cone", [10, 75, 200]), np.random.default_rng(0)
    solid = Solid("ellipsoid", (20, -9, 25), (9, 4, 3), about_z(0.6).T)
    exact = Physics(blur_px=0.7).measure(project_solids([(solid, 0.01)], geometry, 40), rng)
    shape = solid.axes.T * solid.halves @ solid.axes
    rays = np.zeros_like(exact)
    Ellipsoid(solid.middle, shape, 0.01 * solid.volume_px3).add_to(rays, Beam.of(geometry))
    assert rays.sum() == pytest.approx(exact.sum(), rel=0.01)
    assert np.linalg.norm(rays - exact) < 0.08 * np.linalg.norm(exact)


def test_a_detectors_roll_is_taken_out():
    level = beam("cone", [30])
    rolled, ball = replace(level, roll_rad=0.05), [(Solid.ball((30, 10, 28), 7), 1.0)]
    wanted, turned = (project_solids(ball, each, 40) for each in (level, rolled))
    assert np.abs(upright(turned, rolled, 0) - wanted).sum() < 0.05 * wanted.sum()


@pytest.mark.parametrize(("views", "variation"), [(4, 0), (6, 0), (12, 0.5), (256, 0.5)])
def test_only_the_pores_of_a_turned_part_are_called(views, variation):
    good, reference = designed()
    line = replace(LINE, views=views, variation_px=variation, radius_px=(3, 6))
    for pores in (0, 3):
        part = replace(line, pores=(pores, pores)).copy(good.part, np.random.default_rng(pores))
        found = sinospect.detect(part.integrals, part.angles, reference=reference)
        assert right(part.truth, found) and not found.doubts


def test_the_pose_and_the_places_on_the_reference_are_reported():
    good, reference = designed()
    rng, angles = np.random.default_rng(2), np.array([3, 31, 77, 95, 160, 301.0])
    part = good.part.with_pores(rng, 1, (5, 5))
    geometry = ParallelBeam.from_degrees(angles, 256)
    scan = part.moved(np.deg2rad(-130), (7, -11, 0)).scan(geometry, PLAIN_INSTRUMENT, rng, 1.03)
    found = sinospect.detect(scan, angles, reference=pickle.loads(pickle.dumps(reference)))
    pose, (row,), (pore,) = found.settings["pose"], found.records(), part.truth
    assert [pose["turn_deg"], pose["x_px"], pose["y_px"]] == pytest.approx([-130, 7, -11], abs=0.1)
    place = row["reference_x_px"], row["reference_y_px"]
    assert place == pytest.approx((pore.x_px, pore.y_px), abs=0.5)
    assert row["radius_px"] == pytest.approx(5, rel=0.1)


@pytest.mark.parametrize(
    ("design", "feature", "kind"),
    [("plate", 5, "inclusion"), ("plate", 2, "inclusion"), ("plate", 11, "void"),
     ("flange", 3, "inclusion"), ("lattice", 60, "void")],
)  # fmt: skip
def test_a_missing_feature_is_one_defect(design, feature, kind):
    truth, found = inspected(designed(design)[0].part.without(feature), design=design)
    assert right(truth, found) and found.defects[0].kind == kind


def test_a_crack_is_one_long_defect():
    crack = Solid("box", (0, 52, 0), (22, 0.5, 99), about_z(0.1).T)
    part = replace(designed("flange")[0].part, flaws=((crack, -1.0),))
    truth, found = inspected(part, design="flange", views=12)
    assert right(truth, found)
    assert found.records()[0]["extent_px"] == pytest.approx(44, rel=0.25)


@pytest.mark.parametrize(("wider", "tolerance", "calls"), [(0.8, 1, 0), (2.5, 1, 1), (2.5, 3, 0)])
def test_a_bore_is_a_defect_only_beyond_the_tolerance(wider, tolerance, calls):
    good = designed("flange")[0].part
    body, (bore, added), *others = good.features
    bore = replace(bore, half_axes=bore.halves + np.array([wider, wider, 0]))
    part = replace(good, features=(body, (bore, added), *others))
    _, found = inspected(part, design="flange", views=12, tolerance_px=tolerance)
    assert [defect.kind for defect in found.defects] == ["void"] * calls


def test_voids_of_the_detectable_size_are_found_and_a_smaller_limit_is_not_passed():
    good = designed()[0].part
    _, clean = inspected(good, views=4)
    size = clean.detectable_diameter_px
    assert sinospect.Limits(max_diameter=2 * size).judge(clean).outcome == "pass"
    assert sinospect.Limits(max_diameter=size / 2).judge(clean).outcome == "incomplete"
    parts = (good.with_pores(np.random.default_rng(k), 1, (size / 2,) * 2) for k in range(6))
    assert sum(len(inspected(part, views=4)[1].defects) for part in parts) >= 5


def test_views_from_one_direction_and_a_part_that_leaves_the_field_are_doubted():
    (good, reference), rng = designed(), np.random.default_rng(0)
    for angles, shift, words in (
        ([0, 4, 8, 12], 0, "one direction"),
        ([0, 20, 40, 60], 45, "fewer than 3 views"),
    ):
        part = good.part.moved(0, (shift, shift / 2, 0))
        scan = part.scan(ParallelBeam.from_degrees(angles, 256), PLAIN_INSTRUMENT, rng)
        assert words in " ".join(sinospect.detect(scan, angles, reference=reference).doubts)


def test_zingers_and_the_detectors_own_pattern_are_no_defects():
    good, rng = designed()[0], np.random.default_rng(4)
    gains = 20_000 * np.exp(rng.normal(0, 0.01, 256))
    part = replace(LINE, views=12, pores=(1, 1)).copy(good.part, rng)
    counts = 0.95 * gains * np.exp(-part.integrals)
    counts.flat[rng.integers(counts.size, size=12)] += 9000
    counts[3, 100] = 0
    reference = {"reference": gains * np.exp(-good.integrals), "reference_angles": good.angles}
    assert right(part.truth, sinospect.detect(counts, part.angles, **reference))


def test_a_part_takes_the_references_flats_and_its_tilted_axis():
    rng, tilt = np.random.default_rng(8), np.deg2rad(1.5)
    good = DesignedPart.draw("block", rng, 40, 96)
    part = good.with_pores(rng, 1, (3, 3)).placed(rng, 4, 1)
    flat = 30_000 * np.exp(rng.normal(0, 0.05, (40, 96)))
    full, few = np.arange(0, 180, 1.5), np.arange(0, 180, 20.0)

    def counts(part, angles):
        rays = part.scan(ParallelBeam.from_degrees(angles, 96), PLAIN_INSTRUMENT, rng)
        return flat * np.exp(-unrolled(rays, -tilt, (47.5, 19.5)))

    reference = sinospect.Reference(counts(good, full), full, flats=flat, roll_deg=1.5)
    assert right(part.truth, sinospect.detect(counts(part, few), few, reference=reference))


def test_what_cannot_be_compared_is_refused():
    (good, reference), rng = designed(), np.random.default_rng(5)
    other = LINE.scanned(DesignedPart.draw("plate", rng, 1, 256), rng)
    own = LINE.scanned(good.part, rng)
    for scan, angles, more, words in (
        (other.integrals, other.angles, {}, "another part"),
        (rng.normal(0, 0.01, (8, 256)), own.angles, {}, "another part"),
        (own.integrals * 3, own.angles, {}, "times as much"),
        (own.integrals[:, :200], own.angles, {}, "same detector"),
        (own.integrals[:3], own.angles[:3], {}, "4 views"),
        (own.integrals, own.angles, {"tolerance_px": -1}, "--tolerance"),
    ):
        with pytest.raises(sinospect.InputError, match=words):
            sinospect.detect(scan, angles, reference=reference, **more)
    with pytest.raises(sinospect.InputError, match="too far"):
        sinospect.Reference(good.integrals[::16], good.angles[::16])


def test_pores_are_found_in_a_cone_beam():
    line = Production(design="block", columns=96, cone_deg=9, reference_views=180, views=9)
    line, rng = replace(line, pores=(2, 2), radius_px=(2.5, 4)), np.random.default_rng(6)
    good = line.good(rng)
    part = line.copy(good.part, rng)
    found = sinospect.detect(part.integrals, part.angles, reference=line.reference(good))
    assert right(part.truth, found)
    lift = part.part.features[0][0].middle[2] - good.part.features[0][0].middle[2]
    assert found.pose.z == pytest.approx(lift, abs=0.3)


def test_a_batch_shares_one_reference_on_the_command_line(cli, tmp_path):
    good, rng = designed()[0], np.random.default_rng(7)
    np.save("good.npy", good.integrals)
    for pores in (0, 2):
        np.save(f"{pores}.npy", replace(LINE, pores=(pores,) * 2).copy(good.part, rng).integrals)
    np.save("other.npy", LINE.scanned(designed("flange")[0].part, rng).integrals)
    given = "--angles", "0:180", "--reference", "good.npy", "--pixel-size", 0.1, "-o", "out"
    assert cli("detect", "0.npy", *given, "--reference-angles", "1,2").status == 2
    scans = "0.npy", "2.npy", "other.npy"
    done = cli("detect", *scans, *given, "--reference-angles", "0:360", "--tolerance", "0.15mm")
    assert done.status == 3 and "turned" in done.out and "another part" in done.err
    results = json.loads((tmp_path / "out/result.json").read_text())["scans"]
    assert [each.get("defects") for each in results] == [0, 2, None]
    assert results[1]["tolerance_px"] == pytest.approx(1.5) and "turn_deg" in results[1]["pose"]
    assert "reference_x_mm" in (tmp_path / "out/defects.csv").read_text()
    report = (tmp_path / "out/report.html").read_text()
    assert report.count("what differs from the reference") == 2
    assert report.count("<title>2.npy</title>") == 2
