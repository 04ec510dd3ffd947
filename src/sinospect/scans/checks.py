"""Refusing input that would give a wrong answer, with the cause and the remedy."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sinospect.arrays import Floats, check_size
from sinospect.errors import InputError

LEAST_VIEWS, LEAST_COLUMNS = 4, 16
MOST_COLUMNS = 8192


def check_sinogram(sinogram: np.ndarray) -> None:
    """Check the shape and the type, without reading a value."""
    shape = sinogram.shape
    if len(shape) != 2:
        raise InputError(f"a sinogram has the shape (views, columns), not {shape}")
    if sinogram.dtype.kind not in "iuf":
        raise InputError(f"a sinogram holds real numbers, not {sinogram.dtype}; save it as float32")
    if shape[0] < LEAST_VIEWS or shape[1] < LEAST_COLUMNS:
        raise InputError(
            f"the shape {shape} is {'too small' if all(shape) else 'empty'}; a sinogram needs "
            f"at least {LEAST_VIEWS} views and {LEAST_COLUMNS} columns"
        )
    if shape[1] > MOST_COLUMNS:
        raise InputError(f"{shape[1]} columns are over the limit of {MOST_COLUMNS}; bin them")
    check_size(shape)


def check_scan(data: Any, horizontal_axis: bool = False) -> None:
    """Check a sinogram or projections as `check_sinogram` does."""
    shape = tuple(data.shape)
    if len(shape) == 3:
        shape = shape[0], shape[1 if horizontal_axis else 2]
    check_sinogram(np.broadcast_to(np.zeros((), data.dtype), shape))


def check_angles(angles: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """Return the angles, in degrees, of a scan of `shape`."""
    degrees = np.asarray(angles, dtype=np.float64)
    if degrees.shape != shape[:1]:
        swapped = "; if the last axis is the views, add --transpose" * (degrees.size == shape[-1])
        raise InputError(
            f"there are {degrees.size} angles for {shape[0]} views; "
            f"give --angles one angle for each view{swapped}"
        )
    if not np.isfinite(degrees).all():
        view = np.isfinite(degrees).argmin()
        raise InputError(f"the angle of view {view} is {degrees[view]}; give a finite number")
    if np.ptp(degrees) < 2 * np.pi + 0.5:
        raise InputError(
            f"the angles span only {np.ptp(degrees):.3g}°, so they may be radians; "
            "give --angles in degrees"
        )
    return degrees


def check_variation(sinogram: np.ndarray) -> None:
    """Check that there is an object, and that the first axis is the views."""
    some = sinogram[:: max(1, len(sinogram) // 64), :: max(1, sinogram.shape[1] // 128)]
    if not np.isfinite(some).any():
        raise InputError("every value is NaN or infinite; check how the scan was saved")
    some = np.where(np.isfinite(some), some, np.median(some[np.isfinite(some)])).astype(float)
    if np.ptp(some) == 0:
        raise InputError("the sinogram is constant, so it shows no object; check the file")
    # Every view holds the same object, so their sums agree, while the columns' sums do not.
    across_views, across_columns = (_spread(some.mean(axis=axis)) for axis in (1, 0))
    if across_views > 2.5 * across_columns and across_views > 0.25 * _spread(some):
        raise InputError(
            "the rows do not look like views of one object, but the columns do; "
            "the axes seem swapped, so save it as (views, columns) or add --transpose"
        )


def _spread(values: Floats) -> float:
    low, high = np.quantile(values, [0.04, 0.96])
    return float(high - low)


def check_turn(integrals: Floats, angles_rad: Floats) -> None:
    """Check the angles against the object's centre of mass, which must draw a sinusoid."""
    every = max(1, len(integrals) // 64)
    views, angles = integrals[::every], angles_rad[::every]
    mass = views.sum(axis=1, dtype=np.float64)
    if len(views) < 16 or mass.min() <= 0 or np.ptp(mass) > 0.25 * mass.mean():
        return
    path = views @ np.arange(views.shape[1], dtype=np.float32) / mass

    def misfit(factor: float) -> float:
        basis = np.stack([angles * 0 + 1, np.cos(factor * angles), np.sin(factor * angles)], 1)
        return float(np.std(path - basis @ np.linalg.lstsq(basis, path)[0]))

    given = misfit(1)
    if given > 0.002 * views.shape[1] and given > 0.1 * path.std():
        for factor in (2, 0.5):
            if misfit(factor) < given / 4:
                span = np.rad2deg(np.ptp(angles_rad))
                raise InputError(
                    f"the object seems to turn by about {span * factor:.0f}°, "
                    f"not the {span:.0f}° of its angles; check --angles"
                )
