"""Every separation and analysis, from true evidence."""

from dataclasses import replace

import numpy as np
import pytest
import scenes

from sinospect import ParallelBeam
from sinospect.baselines.boxes import BoxAnalysis
from sinospect.baselines.hough import SkeletonHough, reclassify, skeleton_paths
from sinospect.defects.shapes import Ellipse, rectangle
from sinospect.detection.analysis.arcs import OutlineAnalysis
from sinospect.detection.analysis.patches import PatchAnalysis
from sinospect.detection.evidence import Evidence
from sinospect.detection.separation.edges import EdgeFit
from sinospect.detection.separation.mask_runs import Runs
from sinospect.detection.separation.masks import MaskBackprojection
from sinospect.detection.separation.paths import PathBackprojection
from sinospect.simulation.hosts import Region
from sinospect.simulation.parts import line_integrals
from sinospect.simulation.sample import Flaw, label

GEOMETRY = ParallelBeam.evenly(256, 300)
CROSSING = [(-60, 35, 14, 1), (70, -20, 9, 1), (0, 0, 11, 1)]


def evidence_of(shapes):
    flaws = [Flaw(shape, 1.0) for shape in shapes]
    scan = line_integrals([Region(Ellipse(0, 0, 135, 135), 1, 1)], flaws, GEOMETRY)
    sample = label(scan, GEOMETRY, flaws, "")
    return Evidence(
        scan=scan, scan_geometry=GEOMETRY, geometry=GEOMETRY, mask=sample.mask, paths=sample.paths
    )


@pytest.mark.parametrize("separate", [PathBackprojection(), EdgeFit(), SkeletonHough()])
@pytest.mark.parametrize("analyse", [PatchAnalysis(), OutlineAnalysis(), BoxAnalysis()])
@pytest.mark.parametrize("discs", [CROSSING, []], ids=["crossing", "none"])
def test_any_separation_works_with_any_analysis(separate, analyse, discs):
    evidence = evidence_of([Ellipse(x, y, r, r) for x, y, r, _ in discs])
    found = analyse(separate(evidence), evidence).above(0.5)
    scenes.assert_found(found.defects, discs, radius=0.06)
    assert (found.mask() != evidence.mask).sum() <= 0.07 * evidence.mask.sum()


def test_the_masks_vote_bears_gaps():
    whole = evidence_of([Ellipse(x, y, r, r) for x, y, r, _ in CROSSING])
    evidence = replace(whole, paths=None, mask=whole.mask & (np.arange(256) % 40 < 25)[:, None])
    scenes.assert_found(
        PatchAnalysis()(MaskBackprojection()(evidence), evidence).above(0.5).defects, CROSSING
    )


@pytest.mark.parametrize(
    ("method", "disc_area", "square_area"),
    [
        ("circlebox", np.pi, 16 / np.pi),
        ("pairs", 4, 4 + 8 / np.pi),
        ("shortest", 4, 4),
        ("by_shape", np.pi, 4),
    ],
)
def test_the_papers_boxes_have_their_closed_form_areas(method, disc_area, square_area):
    shapes = [Ellipse(20, -30, 10, 10), rectangle(20, -30, 10, 10, np.deg2rad(22.5))]
    traces = [shape.trace("inclusion", GEOMETRY) for shape in shapes]
    found = BoxAnalysis(method)(traces, evidence_of([])).defects
    assert [d.area_px2 / 100 for d in found] == pytest.approx([disc_area, square_area], rel=0.002)
    np.testing.assert_allclose([(d.x_px, d.y_px) for d in found], [(20, -30)] * 2, atol=1e-6)


def test_the_skeleton_drops_an_intersection_and_algorithm_1_numbers_what_is_left():
    runs = Runs.of(evidence_of([Ellipse(-50, 0, 8, 8), Ellipse(50, 0, 8, 8)]).mask)
    paths = skeleton_paths(runs)
    views = runs.view[paths > 0]
    assert 128 not in views  # the two lie in line at 90°
    labels = reclassify(views, paths[paths > 0])
    assert labels[views == 10].tolist() == [1, 2]
    assert labels[views == 250].tolist() == [3, 4]
