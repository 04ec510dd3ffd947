"""Telling counts from line integrals, and turning the one into the other."""

from dataclasses import dataclass

import cv2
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
        views = _some_views(sinogram)
        # A median of three columns keeps a dead or hot pixel from setting any level.
        left, middle, right = views[:, :-2], views[:, 1:-1], views[:, 2:]
        views = np.clip(middle, np.minimum(left, right), np.maximum(left, right))
        ranked = np.sort(views, axis=None)
        low, high = ranked[[ranked.size // 500, -1 - ranked.size // 500]]
        reach = max(2, views.shape[1] // 128)
        both = np.concatenate([views[:, : 3 * reach], views[:, ::-1][:, : 3 * reach]])
        ends = both[:, :reach].mean(axis=1)
        return cls(views, low, high, ends, both[:, -reach:].mean(axis=1) - ends)

    @property
    def profile(self) -> Floats:
        """The median view."""
        ranked, count = np.sort(self.views, axis=0), len(self.views)
        return (ranked[count // 2] + ranked[(count - 1) // 2]) / 2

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
        if unrest.max() > 2 * unrest.min():
            return float(heights[unrest.argmin()])
        # Both are calm behind a round, centred part. Its outline is steepest next to the air.
        profile = self.profile
        steps = np.abs(profile[4:] - profile[:-4])
        if steps.max() < 4 * np.median(steps):
            return 0.5
        level = (profile[steps.argmax() + 2] - self.low) / (self.high - self.low)
        return float(heights[np.abs(heights - level).argmin()])


def _some_views(sinogram: np.ndarray) -> Floats:
    """Return about 32 views, without missing values or bright zingers."""
    chosen = np.arange(0, len(sinogram), max(1, len(sinogram) // 32))
    near = np.concatenate([chosen, *(np.abs(chosen + step) % len(sinogram) for step in (-3, 3))])
    views = sinogram[near].astype(np.float64)
    if not np.isfinite(views).all():
        views = fill_gaps(views, ~np.isfinite(views))
    views, before, after = np.split(views, 3)
    # What lies far beyond all that lasts for a few views is a zinger.
    lasting = np.clip(views, np.minimum(before, after), np.maximum(before, after))
    ranked = np.sort(lasting, axis=None)
    low, high = ranked[[ranked.size // 100, -1 - ranked.size // 100]]
    wild = np.abs(views - (low + high) / 2) > 0.6 * (high - low)
    changes = np.sort(np.abs(views - before), axis=None)
    if high - low > 4 * changes[changes.size // 2]:  # or else the part is a thin wire
        views[wild] = lasting[wild]
    return views


def check_values(levels: Levels, given: Values) -> None:
    """Refuse values that clearly are of the other kind."""
    try:
        found = guess_values(levels)
    except InputError:
        return
    if found == given:
        return
    air, span = levels.air(found), levels.high - levels.low
    if air is None or span < 20 * np.median(np.abs(np.diff(levels.views, 2))):
        return
    if found == "integrals" and abs(air) < 0.02 * span and levels.high < 20:
        raise InputError(
            "the views end at 0 and rise behind the part, as line integrals do and counts do "
            "not; leave out --values counts, and any flats"
        )
    if found == "counts" and levels.low >= 0 and span > 0.1 * air and levels.ends.std() < span / 20:
        raise InputError(
            "the views are highest in air and fall behind the part, as counts do and line "
            "integrals do not; leave out --values integrals"
        )


def guess_values(levels: Levels) -> Values:
    """Air is the brightest thing in counts and the darkest in line integrals."""
    span = levels.high - levels.low
    height = levels.outer_height() if span else 0.5
    whole_numbers = np.array_equal(levels.views, np.rint(levels.views))
    plentiful = levels.low > 0 and levels.high > 50
    if height > 0.55 and levels.high <= 0.1 * span:
        raise InputError(
            "the object is darker than the air and its values are negative, as in log(I / I0); "
            "multiply the sinogram by -1 to get line integrals"
        )
    if height > 0.55 and (levels.air("counts") is not None or whole_numbers or plentiful):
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
    share = (levels.profile - levels.low) / (levels.high - levels.low)
    middle, sides = len(share) // 2, []
    for side in (share[:middle], share[::-1][:middle]):
        bright = side > 0.85
        start = int(bright.argmax())
        plateau = int(np.append(bright[start:], False).argmin())
        rise = int(np.count_nonzero(side[:start] > 0.1))
        sides.append(plateau > max(2 * rise, middle // 25) and start + plateau < middle)
    return all(sides)


def _is_often_dark(transmission: Floats) -> bool:
    """Say whether many pixels count nothing, other than in dead columns and blank views."""
    dark = transmission <= 0
    if np.count_nonzero(dark) < dark.size / 5000:
        return False
    lit = transmission > 0
    return bool(dark[lit.any(axis=1)][:, lit.any(axis=0)].sum() > dark.size / 5000)


def _steadied_logarithm(transmission: Floats) -> Floats:
    """Return -log of counts so low that noise takes some to 0 or below, without its bias.

    Where the noise is a good part of the level, the logarithm is expanded about a local mean.
    Where it is most of it, that mean stands in.
    """
    below = transmission[transmission < 0]
    least = np.min(transmission, where=transmission > 0, initial=1)
    noise = max(1.7 * float(np.sqrt(np.mean(below**2))) if len(below) else 0.0, least)
    dark = (transmission < 7 * noise) & (transmission > 0).any(axis=0)
    share = cv2.blur(dark.astype(np.float32), (3, 5))
    mean = cv2.blur(np.where(dark, transmission, np.float32(0)), (3, 5)) / share
    level = np.maximum(mean, noise)
    steady = (
        -np.log(level) - (transmission - mean) / level * np.minimum(level / (4 * noise), 1) ** 2
    )
    faint = dark & (share > 0.3) & (mean < 5 * noise)
    return np.where(faint, steady, -np.log(transmission)).astype(np.float32)


def to_integrals(sinogram: np.ndarray, values: Values, air: float) -> tuple[Floats, int]:
    """Return line integrals that are 0 in `air`, and how many pixels had to be filled in."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if values == "integrals":
            integrals = np.asarray(sinogram - air, dtype=np.float32, order="C")
        elif air <= 0:
            raise InputError(f"counts cannot be negative or all zero; {_ASK}")
        else:
            transmission = np.multiply(sinogram, 1 / air, dtype=np.float32, order="C")
            if _is_often_dark(transmission):
                transmission[~(transmission > 0).any(axis=1)] = np.nan
                integrals = _steadied_logarithm(transmission)
            else:
                integrals = np.negative(np.log(transmission, out=transmission), out=transmission)
    if np.isfinite(integrals.sum()):
        return integrals, 0
    missing = ~np.isfinite(integrals)
    count = int(np.count_nonzero(missing))
    if count > missing.size / 2:
        raise InputError(
            f"{count / missing.size:.0%} of the pixels are NaN, infinite or without counts; "
            "check how the scan was saved, and --values"
        )
    return (fill_gaps(integrals, missing) if count else integrals), count
