from dataclasses import replace

import numpy as np
import pytest

from sinospect import InputError
from sinospect.baselines.fdk_threshold import FdkThreshold
from sinospect.defects import DEFAULT_MIN_SCORE
from sinospect.detection.analysis.moments import MomentAnalysis
from sinospect.detection.evidence import Evidence
from sinospect.detection.separation.hulls import HullSeparation
from sinospect.simulation.cone_samples import label_projections
from sinospect.simulation.solid_flaws import SolidFlaw
from sinospect.simulation.solids import Solid, project_solids, random_axes
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.geometry import ParallelBeam

CONE = replace(ConeBeam.evenly(32, 80, 96, source_px=250), center=45.2, roll_rad=0.03)
# The two balls are 2 px apart at one height, so their shadows overlap in most views.
FLAWS = [
    SolidFlaw(Solid.ball((-10.3, 5, 30.2), 9), 0.8),
    SolidFlaw(Solid("box", (2, -12.6, 52), (7, 7, 7), random_axes(np.random.default_rng(0))), -0.5),
    SolidFlaw(Solid.ball((5.7, 5, 30.2), 5), 0.6),
]


def scanned(flaws, geometry=CONE):
    solids = [(Solid.ball((0, 0, 40), 34), 0.5), *((each.solid, each.contrast) for each in flaws)]
    return label_projections(project_solids(solids, geometry, 80), geometry, flaws, "")


def interpreted(sample, **changes):
    beam = sample.geometry
    given = {"mask": sample.mask, "paths": sample.paths} | changes
    evidence = Evidence(scan=sample.sinogram, scan_geometry=beam, geometry=beam, **given)
    return MomentAnalysis()(HullSeparation()(evidence), evidence).above(DEFAULT_MIN_SCORE)


def assert_measured(found, position_px, radius):
    defects = sorted(found.defects, key=lambda defect: defect.x_px)
    assert [defect.kind for defect in defects] == [flaw.kind for flaw in FLAWS]
    for defect, flaw in zip(defects, FLAWS, strict=True):
        centre = defect.x_px, defect.y_px, defect.z_px
        assert centre == pytest.approx(flaw.solid.centroid, abs=position_px)
        assert defect.radius_px == pytest.approx(flaw.radius_px, rel=radius)
        assert defect.contrast == pytest.approx(flaw.contrast, rel=0.1 + 3 * radius)


def test_true_evidence_is_separated_and_measured():
    sample = scanned(FLAWS)
    found = interpreted(sample)
    assert_measured(found, 0.15, 0.02)
    assert (found.mask() != sample.mask).sum() < 0.01 * sample.mask.sum()


def test_a_mask_alone_will_do():
    assert_measured(interpreted(scanned(FLAWS), paths=None), 0.6, 0.2)


def test_a_few_wrong_views_change_nothing():
    sample = scanned(FLAWS)
    mask = sample.mask.copy()
    mask[[3, 17]], mask[8, 10:20, 30:50] = False, True
    assert_measured(interpreted(sample, mask=mask), 0.15, 0.02)


def test_shadows_that_cross_leave_no_ghost():
    turns = np.arange(3) * 2 * np.pi / 3
    flaws = [SolidFlaw(Solid.ball((20 * np.cos(t), 20 * np.sin(t), 40), 8), 1) for t in turns]
    sample = scanned(flaws, ConeBeam.evenly(8, 80, 96, source_px=250))
    assert len(interpreted(sample).defects) == 3


def test_an_empty_mask_has_no_defects():
    assert not interpreted(scanned([])).defects


def test_the_baseline_measures_the_same_defects():
    sample = scanned(FLAWS, ConeBeam.evenly(64, 80, 96, source_px=250))
    assert_measured(FdkThreshold().tuned([sample])(sample.sinogram, sample.geometry), 0.5, 0.08)


def test_sinograms_are_refused():
    beam, blank = ParallelBeam.evenly(8, 32), np.zeros((8, 32))
    with pytest.raises(InputError, match="data=cone"):
        HullSeparation()(Evidence(scan=blank, scan_geometry=beam, geometry=beam, mask=blank > 0))
    with pytest.raises(InputError, match="data=cone"):
        FdkThreshold()(blank, beam)
