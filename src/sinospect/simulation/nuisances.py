"""Small faults of real scanners that no correction takes out, so that training has met them."""

import numpy as np
from scipy import ndimage

from sinospect.arrays import Floats
from sinospect.simulation.hosts import Rng
from sinospect.simulation.sample import sometimes


def roughened(integrals: Floats, rng: Rng) -> Floats:
    """Return line integrals (views, ..., columns) as a less perfect instrument would give them.

    Each of these may occur: a wrong centre, a wobbling stage, veiling glare, a flickering and
    wandering beam, lag from view to view, and more beam hardening.
    """
    views, columns = len(integrals), integrals.shape[-1]
    each_view = (views, *[1] * (integrals.ndim - 1))
    shifts = rng.choice([-1, 1]) * sometimes(rng, 0.4, 0.1, 0.7)
    shifts = shifts + rng.normal(0, sometimes(rng, 0.25, 0.03, 0.3), each_view)
    integrals = integrals + np.float32(shifts) * np.gradient(integrals, axis=-1)
    passed = np.exp(-integrals)
    if veil := sometimes(rng, 0.35, 0.01, 0.12):
        width = int(columns * rng.uniform(0.02, 0.3))
        passed += veil * (ndimage.uniform_filter1d(passed, width, mode="nearest") - passed)
    passed[1:] += sometimes(rng, 0.2, 0.01, 0.15) * (passed[:-1] - passed[1:])
    integrals = -np.log(np.maximum(passed, 1e-6))
    integrals += rng.normal(0, sometimes(rng, 0.4, 0.0005, 0.006), each_view)
    if wander := sometimes(rng, 0.4, 0.0003, 0.003):
        field = rng.standard_normal((views, columns))
        field = ndimage.gaussian_filter(field, (rng.uniform(1, 15), rng.uniform(4, 20)))
        integrals += (wander / field.std() * field).reshape(*each_view[:-1], columns)
    hardening = sometimes(rng, 0.3, 0.03, 0.5) / max(float(np.quantile(integrals[::4], 0.99)), 0.1)
    return (integrals / (1 + hardening * np.maximum(integrals, 0))).astype(np.float32)
