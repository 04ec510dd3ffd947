"""What a cone-beam scan's values are, and their logarithm."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sinospect.arrays import Floats, Mask
from sinospect.scans.blemishes import fill_gaps
from sinospect.scans.checks import check_variation
from sinospect.scans.options import Values
from sinospect.scans.values import Levels, guess_values


@dataclass(frozen=True, eq=False)
class Logarithm:
    """`shaded` marks the border of the detector that a collimator keeps the beam from."""

    values: Values
    shaded: Mask

    @classmethod
    def of(cls, some: np.ndarray, values: Values | None, checked: bool) -> Self:
        """Judge from some projections, by the rows that show the part."""
        interest = np.nan_to_num(np.median(some[:, :, ::2].std(axis=2, dtype=np.float32), axis=0))
        rows = np.flatnonzero(interest >= np.sort(interest)[-3:][0] / 2)
        rows = rows[np.argsort(interest[rows])][len(rows) // 2 :][:9]
        sinogram = np.sort(some[:, rows], axis=1)[:, len(rows) // 2]  # no one pixel's gain counts
        if checked:
            check_variation(sinogram)
        values = values or guess_values(Levels.of(sinogram))
        shaded = np.zeros(some.shape[1:], bool)
        if values == "counts":
            brightest = np.nan_to_num(np.fmax.reduce(some, axis=0), posinf=0)
            shaded = _jaws(brightest)[:, None] | _jaws(brightest.T)
        return cls(values, shaded)

    def __call__(self, frame: np.ndarray, rows: slice) -> tuple[Floats, int]:
        """Return -log(counts), or a copy of line integrals, and how many pixels were filled in.

        `frame` holds `rows` of a projection.
        """
        image = frame.astype(np.float32, order="C")
        if self.values == "counts":
            with np.errstate(divide="ignore", invalid="ignore"):
                np.negative(np.log(image, out=image), out=image)
        missing = ~np.isfinite(image) | self.shaded[rows]
        if count := int(np.count_nonzero(missing)):
            image = np.zeros_like(image) if count == image.size else fill_gaps(image, missing)
        return image, count


def _jaws(brightest: Floats) -> Mask:
    """Find the rows at either end that are dark in every view, and end abruptly in open beam."""
    profile = np.quantile(brightest, 0.9, axis=1)
    top, penumbra = np.quantile(profile, 0.9), len(profile) // 32 + 3
    shaded = np.zeros(len(profile), bool)
    for levels, marks in ((profile, shaded), (profile[::-1], shaded[::-1])):
        dark = int(np.argmax(levels > 0.15 * top))
        edge = levels[dark : dark + penumbra]
        if 0 < dark < len(levels) // 4 and edge.max() > 0.8 * top:
            marks[: dark + int(np.argmax(edge > 0.98 * edge.max()))] = True
    return shaded
