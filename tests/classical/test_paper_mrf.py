import numpy as np
import pytest
from scipy import ndimage

import sinospect
from sinospect.classical.segmentation.icm import BACKGROUND, HOLE, Potentials
from sinospect.classical.segmentation.paper_mrf import PaperMrf, fit_gaussians, fit_prior
from sinospect.simulation.metal import table2_cuboid
from sinospect.volumes.histogram import histogram_of
from sinospect.volumes.volume import Volume

VARIANTS = [(2, False), (3, False), (3, True)]


def tiny(seed, labels, constrained):
    rng = np.random.default_rng(seed)
    potentials = Potentials(
        means=np.linspace(0, 1, labels),
        deviations=rng.uniform(0.2, 0.4, labels),
        alphas=rng.normal(0, 0.3, labels),
        beta=-rng.uniform(0.1, 0.6),
    )
    image = ndimage.gaussian_filter(rng.normal(0.7, 1.5, (13, 16)), 1.5)
    return PaperMrf(potentials, constrained), image + rng.normal(0, 0.3, image.shape)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("seed", range(8))
def test_energy_never_rises_and_tracking_equals_full_sweeps(seed, variant):
    model, image = tiny(seed, *variant)
    tracked, log = model.label(image)
    full, full_log = model.label(image, tracking=False)
    np.testing.assert_array_equal(tracked, full)
    np.testing.assert_array_equal(log[:, 1], full_log[:, 1])
    assert log[:, 0].sum() < full_log[:, 0].sum()
    steps = [model.label(image, most_sweeps=sweeps)[0] for sweeps in range(len(log) + 1)]
    energies = [model.potentials.energy(image, labels) for labels in steps]
    assert (np.diff(energies) <= 0).all()
    assert energies[-1] < energies[0]


@pytest.mark.parametrize("labels", [2, 3])
def test_no_single_change_lowers_the_final_energy(labels):
    model, image = tiny(0, labels, False)
    final, _ = model.label(image)
    least = model.potentials.energy(image, final)
    for row, column, label in np.ndindex(11, 14, labels):
        changed = final.copy()
        changed[row + 1, column + 1] = label
        assert model.potentials.energy(image, changed) >= least - 1e-9


@pytest.mark.parametrize("seed", range(8))
def test_constrained_holes_never_touch_the_background(seed):
    model, image = tiny(seed, 3, True)
    labels, _ = model.label(image)
    assert not (
        ndimage.binary_dilation(labels == HOLE, np.ones((3, 3))) & (labels == BACKGROUND)
    ).any()


def test_least_squares_recovers_the_prior_of_a_gibbs_sample():
    rng, alpha, beta = np.random.default_rng(0), 0.15, -0.12
    labels = rng.integers(2, size=(200, 200))
    for _, row, column in np.ndindex(40, 2, 2):
        ones = ndimage.convolve(labels, np.ones((3, 3), int), mode="wrap") - labels
        chance = 1 / (1 + np.exp(alpha + 2 * beta * (2 * ones - 8)))
        labels[row::2, column::2] = (rng.random(labels.shape) < chance)[row::2, column::2]
    alphas, found = fit_prior([labels], 2)
    assert (alphas[1], found) == pytest.approx((alpha, beta), abs=0.03)


def test_maximum_likelihood_recovers_overlapping_gaussians():
    rng = np.random.default_rng(0)
    image = np.r_[rng.normal(0, 0.2, (300, 400)), rng.normal(1, 0.3, (100, 400))]
    means, deviations = fit_gaussians(histogram_of(Volume.of(image)), 2)
    assert [*means, *deviations] == pytest.approx([0, 1, 0.2, 0.3], abs=0.01)


def test_the_log_has_the_form_of_table_3():
    log = sinospect.segment(table2_cuboid(np.random.default_rng(0), 300).image, "mrf2").icm_log
    assert log[0]["evaluated_percent"] == 100
    assert 0 < log[1]["evaluated_percent"] < 9 * log[0]["changed_percent"]
    assert log[-1]["changed_percent"] == 0
