"""What the edges of the part's shadow say about its outline."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sinospect.arrays import Floats
from sinospect.detection.incomplete.directions import source_px
from sinospect.tomography.geometry import Geometry, Grid
from sinospect.tomography.rebinning import blur_along


@dataclass(frozen=True, eq=False)
class Silhouette:
    """The ellipse that best touches the outermost rays through the part: (p − c)ᵀ F⁻¹ (p − c) ≤ 1.

    `misfit_px` is how far those rays lie from it, and `overhang` is the share of the views in
    which the part runs off the detector.
    """

    centre: Floats
    form: Floats
    misfit_px: float
    overhang: float

    @classmethod
    def of(cls, sinogram: Floats, geometry: Geometry) -> Self:
        smooth = blur_along(sinogram, 1.0)
        thick = np.quantile(smooth[:, ::4], 0.97)
        ends = np.minimum(np.median(smooth[:, [0, -1]], axis=0), 0.08 * thick)
        above = smooth - np.linspace(ends[0], ends[1], geometry.columns) - 0.06 * thick
        places = np.stack(
            [_first_crossing(above), geometry.columns - 1 - _first_crossing(above[:, ::-1])]
        )
        clear = (places > 0) & (places < geometry.columns - 1)
        overhang = float(1 - clear.all(axis=0).mean())
        slant = np.arctan((places - geometry.center) / source_px(geometry))
        turns = (geometry.angles_rad - slant + [[np.pi], [0]])[clear]
        heights = ((places - geometry.center) * np.cos(slant) * [[-1], [1]])[clear]
        if overhang > 0.5:
            return cls(np.zeros(2), (1.2 * geometry.reach) ** 2 * np.eye(2), np.inf, overhang)
        normals = np.c_[np.cos(turns), np.sin(turns)]
        *centre, radius = np.linalg.lstsq(np.c_[normals, np.ones(len(turns))], heights)[0]
        widths = heights - normals @ centre
        round_misfit = float(np.std(widths))
        waves = np.c_[np.ones(len(turns)), np.cos(2 * turns), np.sin(2 * turns)]
        mean, a, b = fit = np.linalg.lstsq(waves, widths**2)[0]
        misfit = float(np.std(widths - np.sqrt(np.maximum(waves @ fit, 0))))
        # Two corners of a block draw the same silhouette as a slender ellipse.
        if round_misfit < 2 * misfit + 0.2 or np.hypot(a, b) > 0.6 * mean:
            return cls(np.array(centre), max(radius, 1) ** 2 * np.eye(2), round_misfit, overhang)
        return cls(np.array(centre), np.array([[mean + a, b], [b, mean - a]]), misfit, overhang)

    def depth(self, grid: Grid) -> Floats:
        """Return about how many cells within the ellipse each cell lies."""
        x, y = grid.x - self.centre[0], grid.y - self.centre[1]
        (xx, xy), (_, yy) = np.linalg.inv(self.form)
        out = np.sqrt(xx * x**2 + 2 * xy * x * y + yy * y**2)
        return ((1 - out) * np.linalg.det(self.form) ** 0.25 / grid.step).astype(np.float32)


def _first_crossing(views: Floats) -> Floats:
    """Return where each view first rises through zero, between columns."""
    after = (views > 0).argmax(axis=1)
    low, high = np.take_along_axis(views, np.c_[np.maximum(after - 1, 0), after], axis=1).T
    return np.maximum(after - high / np.maximum(high - low, 1e-30) * (after > 0), 0)
