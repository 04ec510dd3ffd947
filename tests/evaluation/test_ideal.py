import numpy as np
import pytest

from sinospect.defects.shapes import Ellipse
from sinospect.evaluation.ideal import SEARCH_D_PRIME, detectability, ideal_recall
from sinospect.simulation.physics import Physics
from sinospect.simulation.sample import Exposure, Flaw, label
from sinospect.simulation.strips import add_strips
from sinospect.tomography.geometry import ParallelBeam

GEOMETRY = ParallelBeam.evenly(128, 64)


def disc_in_a_slab(contrast, photons):
    flaw, integrals = Flaw(Ellipse(5, -3, 12, 12), contrast), np.ones(GEOMETRY.shape)
    add_strips(integrals, flaw.shape, GEOMETRY, contrast)
    return label(integrals, GEOMETRY, [flaw], "", 1, Exposure(integrals, Physics(photons=photons)))


def closed_form(contrast, photons):
    return abs(contrast) * np.sqrt(photons / np.e * GEOMETRY.views * 16 / 3 * 12**3)


@pytest.mark.parametrize("contrast", [1e-4, -3e-4])
def test_a_faint_disc_has_the_closed_form(contrast):
    expected = closed_form(contrast, 5e4)
    assert detectability(disc_in_a_slab(contrast, 5e4)) == pytest.approx([expected], rel=0.01)


def test_nine_in_ten_are_found_at_the_limit():
    limit = SEARCH_D_PRIME / closed_form(1, 1e4)
    assert ideal_recall(disc_in_a_slab(limit, 1e4)) == pytest.approx([0.9], abs=0.01)
    assert ideal_recall(disc_in_a_slab(limit / 3, 1e4)) < 0.01
    assert ideal_recall(disc_in_a_slab(limit, None)) == 1


def test_an_unknown_instrument_gives_no_limit():
    sample = label(np.ones(GEOMETRY.shape), GEOMETRY, [Flaw(Ellipse(0, 0, 3, 3), 1)], "")
    assert np.isnan(ideal_recall(sample)).all()
