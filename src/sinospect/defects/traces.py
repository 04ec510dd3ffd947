"""The traces that defects draw through a sinogram, and what a detector returns."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sinospect.arrays import Floats, Mask
from sinospect.defects.defect import Defect, Kind
from sinospect.tomography.geometry import Geometry, ParallelBeam


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Trace:
    """The band that one defect draws through a sinogram.

    `lower` and `upper` hold the column of its two edges in each view, or NaN where it is not
    seen. `outline` (n, 2) is the defect's border in the slice plane, where that is known.
    """

    kind: Kind
    lower: Floats
    upper: Floats
    outline: Floats | None = None
    score: float = 1.0

    def __repr__(self) -> str:
        return f"Trace({self.kind} in {len(self.lower)} views, score={self.score:.2f})"

    @classmethod
    def from_outline(
        cls, kind: Kind, outline: Floats, geometry: Geometry, score: float = 1.0
    ) -> Self:
        columns = geometry.trace(outline)
        lower, upper = columns.min(axis=0), columns.max(axis=0)
        return cls(kind=kind, lower=lower, upper=upper, outline=outline, score=score)

    def border(self, geometry: ParallelBeam) -> Floats:
        """Return the outline, or else the convex one that the edges enclose."""
        if self.outline is not None:
            return self.outline
        seen = np.isfinite(self.lower)
        normals = geometry.normals[seen]
        middles = (self.lower + self.upper)[seen] / 2 - geometry.center
        centre = np.linalg.lstsq(normals, middles)[0]
        above = self.upper[seen] - geometry.center - normals @ centre
        below = geometry.center + normals @ centre - self.lower[seen]
        turn = np.linspace(0, 2 * np.pi, 48, endpoint=False)
        rays = np.stack([np.cos(turn), np.sin(turn)], axis=1)
        slant = rays @ normals.T
        room = np.maximum(np.where(slant > 0, above, below), 0.5) / np.maximum(abs(slant), 1e-3)
        return centre + rays * room.min(axis=1)[:, None]

    def mask(self, columns: int) -> Mask:
        """(views, columns): the rays whose centre line crosses the defect."""
        column = np.arange(columns)
        return (column >= self.lower[:, None]) & (column <= self.upper[:, None])


def union_mask(traces: Iterable[Trace], shape: tuple[int, int]) -> Mask:
    """Return the rays that lie in any of the traces."""
    mask = np.zeros(shape, dtype=bool)
    for trace in traces:
        mask |= trace.mask(shape[1])
    return mask


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Detections:
    """The defects of one sinogram, each with its trace."""

    geometry: ParallelBeam
    defects: tuple[Defect, ...] = ()
    traces: tuple[Trace, ...] = ()

    def __repr__(self) -> str:
        return f"Detections({len(self.defects)} defects in a sinogram of {self.geometry.shape})"

    @classmethod
    def from_pairs(cls, pairs: Iterable[tuple[Defect, Trace]], geometry: ParallelBeam) -> Self:
        found = list(pairs)
        defects, traces = tuple(pair[0] for pair in found), tuple(pair[1] for pair in found)
        return cls(geometry=geometry, defects=defects, traces=traces)

    def above(self, min_score: float) -> Self:
        """Keep the defects that score at least `min_score`."""
        kept = [k for k, defect in enumerate(self.defects) if defect.score >= min_score]
        return replace(
            self,
            defects=tuple(self.defects[k] for k in kept),
            traces=tuple(self.traces[k] for k in kept),
        )

    def mask(self) -> Mask:
        """(views, columns): the rays that cross any defect."""
        return union_mask(self.traces, self.geometry.shape)


Detector = Callable[[Floats, ParallelBeam], Detections]
"""Finds the defects in a sinogram of line integrals, whatever their score."""
