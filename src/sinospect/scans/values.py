"""Telling counts from line integrals, and turning the one into the other."""

from dataclasses import dataclass

import numpy as np

from sinospect.arrays import Floats
from sinospect.errors import InputError
from sinospect.scans.blemishes import fill_gaps
from sinospect.scans.options import Values

_ASK = "say which with --values counts or --values integrals"


@dataclass(frozen=True)
class Levels:
    """A summary of a sinogram's values, from a few of its views.

    `ends` holds the value at both ends of each view, and `slopes` how much it changes over the
    next few columns inwards.
    """

    views: Floats
    low: float
    high: float
    ends: Floats
    slopes: Floats

    @classmethod
    def of(cls, sinogram: np.ndarray) -> "Levels":
        views = sinogram[:: max(1, len(sinogram) // 32)].astype(np.float64)
        if not np.isfinite(views).all():
            views = fill_gaps(views, ~np.isfinite(views))
        # A median of three columns keeps a dead or hot pixel from setting any level.
        left, middle, right = views[:, :-2], views[:, 1:-1], views[:, 2:]
        views = np.clip(middle, np.minimum(left, right), np.maximum(left, right))
        ranked = np.sort(views, axis=None)
        low, high = ranked[[ranked.size // 500, -1 - ranked.size // 500]]
        reach = max(2, views.shape[1] // 128)
        both = np.concatenate([views[:, : 3 * reach], views[:, ::-1][:, : 3 * reach]])
        ends = both[:, :reach].mean(axis=1)
        return cls(views, low, high, ends, both[:, -reach:].mean(axis=1) - ends)

    def air(self, values: Values) -> float | None:
        """Return the value of a ray through air, or None if no view seems to end in air."""
        span = self.high - self.low
        depth = self.high - self.ends if values == "counts" else self.ends - self.low
        clear = depth < (0.35 if values == "counts" else 0.2) * span
        if clear.mean() < 0.1:
            return None
        clear &= depth <= np.quantile(depth[clear], 0.3) + 0.03 * span
        level = float(np.median(self.ends[clear]))
        expected = abs(level - (values == "counts")) < 0.02 * span
        noise = np.median(np.abs(np.diff(self.views[:, [0, 1, 2, -3, -2, -1]], 2)[:, [0, -1]]))
        flat = np.median(np.abs(self.slopes[clear])) < 0.01 * span + noise
        return level if expected or flat else None

    def outer_height(self) -> float:
        """Return where the views end, from 0 at the lowest value to 1 at the highest.

        If the object runs off one end only, as in an offset scan, the calmer end counts.
        """
        ends, slopes = self.ends.reshape(2, -1), self.slopes.reshape(2, -1)
        heights = (np.median(ends, axis=1) - self.low) / (self.high - self.low)
        unrest = ends.std(axis=1) + np.abs(slopes).mean(axis=1)
        if np.ptp(heights) < 0.4:
            return float(heights.mean())
        return float(heights[unrest.argmin()]) if unrest.max() > 2 * unrest.min() else 0.5


def guess_values(levels: Levels) -> Values:
    """Air is the brightest thing in counts and the darkest in line integrals."""
    span = levels.high - levels.low
    height = levels.outer_height() if span else 0.5
    whole_numbers = not (levels.views % 1).any()
    if height > 0.55 and levels.high <= 0.1 * span:
        raise InputError(
            "the object is darker than the air and its values are negative, as in log(I / I0); "
            "multiply the sinogram by -1 to get line integrals"
        )
    if height > 0.55 and (levels.air("counts") is not None or whole_numbers):
        return "counts"
    if height < 0.45 and not _shadowed(levels):
        absorbances = not whole_numbers and 1.05 < levels.high < 20
        if levels.air("integrals") is not None or absorbances:
            return "integrals"
    raise InputError(
        f"the views do not clearly end in air, so they may be counts or line integrals; {_ASK}"
    )


def _shadowed(levels: Levels) -> bool:
    """Say whether the views look like counts between a collimator's jaws: dark, air, object."""
    share = (np.median(levels.views, axis=0) - levels.low) / (levels.high - levels.low)
    middle, sides = len(share) // 2, []
    for side in (share[:middle], share[::-1][:middle]):
        bright = side > 0.85
        start = int(bright.argmax())
        plateau = int(np.append(bright[start:], False).argmin())
        rise = int(np.count_nonzero(side[:start] > 0.1))
        sides.append(plateau > max(2 * rise, middle // 25) and start + plateau < middle)
    return all(sides)


def to_integrals(sinogram: np.ndarray, values: Values, levels: Levels) -> tuple[Floats, int]:
    """Return line integrals that are 0 in air, and how many pixels had to be filled in."""
    air = levels.air(values)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if values == "counts":
            if levels.high <= 0:
                raise InputError(f"counts cannot be negative or all zero; {_ASK}")
            integrals = np.log(np.asarray((air or levels.high) / sinogram, dtype=np.float32))
        else:
            integrals = np.asarray(sinogram - (air or 0.0), dtype=np.float32)
    missing = ~np.isfinite(integrals)
    count = int(np.count_nonzero(missing))
    if count > missing.size / 2:
        raise InputError(
            f"{count / missing.size:.0%} of the pixels are NaN, infinite or without counts; "
            "check how the scan was saved, and --values"
        )
    return (fill_gaps(integrals, missing) if count else integrals), count
