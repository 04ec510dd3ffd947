"""Choosing among overlapping candidates, and fitting the scorers that do it."""

import numpy as np
import pytest

from sinospect.defects import Defect
from sinospect.defects.shapes import Ellipse
from sinospect.detection.proposals import Judge, Proposal, apart
from sinospect.simulation.parts import PlainParts
from sinospect.simulation.sample import Flaw, label
from sinospect.tomography.geometry import ParallelBeam
from sinospect.tomography.outlines import split_at_necks
from sinospect.training.judges import fit_judges, labelled, pipeline_examples


def disc(x, y, radius, kind="void"):
    outline = Ellipse(x, y, radius, radius).outline
    return Proposal(Defect.from_outline(kind, outline), outline, {"radius": radius})


def test_of_overlapping_proposals_of_a_kind_the_first_stays():
    small, touching, other_kind = disc(0, 0, 5), disc(10.5, 0, 5), disc(0, 0, 5, "inclusion")
    ranked = [small, disc(1, 0, 5), disc(0, 0, 40), touching, other_kind, disc(0, 1, 2)]
    assert apart(ranked) == [small, touching, other_kind]


def test_touching_discs_are_split_and_a_slot_is_not():
    y, x = np.indices((40, 90))
    pair = (np.hypot(x - 25, y - 20) < 14) | (np.hypot(x - 47, y - 20) < 10)
    sizes = [piece.sum() for piece in split_at_necks(pair)]
    assert sizes == pytest.approx([np.pi * 14**2, np.pi * 10**2], rel=0.06)
    assert len(split_at_necks((abs(x - 45) < 40) & (abs(y - 20) < 6))) == 1


def test_a_fragment_is_real_but_not_whole():
    geometry = ParallelBeam.evenly(8, 128)
    truth = label(np.zeros(geometry.shape), geometry, [Flaw(Ellipse(0, 0, 20, 20), -1)], "").truth
    proposals = [disc(0, 0, 20), disc(10, 0, 6), disc(40, 0, 6), disc(0, 0, 20, "inclusion")]
    table = labelled(proposals, truth)
    assert table["real"].tolist() == [1, 1, 0, 0]
    assert table["whole"].tolist() == [1, 0, 0, 0]


def test_refitting_teaches_a_judge_what_is_by_design():
    geometry = ParallelBeam.evenly(128, 512)
    samples = [PlainParts(defects=(6, 6))(np.random.default_rng(k), geometry) for k in range(3)]
    examples = list(pipeline_examples(None, samples))
    table = examples[0][1]
    assert (Judge.named("patches").real(table)[table["real"] > 0] > 0.5).all()
    only_voids = [(name, each | {"real": 1 - each["inclusion"]}) for name, each in examples]
    judge = Judge.named("patches", fit_judges(only_voids, start={}, steps=600))
    assert ((judge.real(table) > 0.5) == (table["inclusion"] == 0)).all()
