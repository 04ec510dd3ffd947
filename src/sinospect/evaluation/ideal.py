"""The ideal observer: the limit that photon noise sets on any detector."""

import numpy as np
from scipy.special import ndtr, ndtri

from sinospect.arrays import Floats
from sinospect.defects.shapes import Polygon
from sinospect.simulation.sample import Sample
from sinospect.simulation.strips import add_strips

SEARCH_D_PRIME = 6.5
"""The d' at which a search of a whole slice finds nine defects in ten, with rare false calls."""

_VIEWS = 32


def detectability(sample: Sample) -> Floats:
    """Return each defect's d' for an observer who knows the part, the defect and its place.

    d'² is the sum over all rays of (change in the mean count)² / (mean count), which is
    photons × (change in the measured line integral)². It is summed over about 32 of the views.
    Noise-free samples give infinity, and those whose instrument is not known give NaN.

    d' is in proportion to a faint defect's contrast, so the faintest that could be found nine
    times in ten has `contrast * SEARCH_D_PRIME / d'`.

    Example:
        >>> from sinospect.simulation.castings import Castings
        >>> from sinospect.tomography.geometry import ParallelBeam
        >>> discs = Castings(
        ...     kinds=["faint"], hosts=["plain"], instrument="plain", radius_px=(12, 12)
        ... )
        >>> sample = discs(np.random.default_rng(0), ParallelBeam.evenly(512, 512))
        >>> bool((detectability(sample) > SEARCH_D_PRIME).all())
        True
    """
    truth, exposure = sample.truth, sample.exposure
    if exposure is None or exposure.physics.photons is None:
        return np.full(len(truth.defects), np.nan if exposure is None else np.inf)
    views = slice(None, None, max(1, truth.geometry.views // _VIEWS))
    geometry, integrals = truth.geometry.select(views), exposure.integrals[views]
    photons = exposure.physics.photons * truth.geometry.views / geometry.views
    passed, squares = exposure.physics.transmission(integrals), []
    for defect, trace in zip(truth.defects, truth.traces, strict=True):
        without = integrals.copy()
        add_strips(without, Polygon(trace.border(truth.geometry)), geometry, -defect.contrast)
        # Counts have the same noise at any level once their root is taken.
        change = 2 * (np.sqrt(passed) - np.sqrt(exposure.physics.transmission(without)))
        squares.append(photons * np.square(change).sum())
    return np.sqrt(squares)


def ideal_recall(sample: Sample) -> Floats:
    """Return the probability that the ideal observer's search finds each of a sample's defects."""
    return ndtr(detectability(sample) - SEARCH_D_PRIME + ndtri(0.9))
