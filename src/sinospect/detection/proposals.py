"""Choosing among overlapping candidates in a slice, by two fitted scorers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from sinospect.arrays import Floats
from sinospect.defects import DEFAULT_MIN_SCORE, KINDS, Defect, Detections, Trace
from sinospect.detection.model_file import ModelFile
from sinospect.detection.scoring import Scorer
from sinospect.tomography.geometry import Grid, ParallelBeam
from sinospect.tomography.outlines import cover

_LEAST_SCORE = 0.02
_MOST_CELLS = 1024


@dataclass(frozen=True, eq=False)
class Proposal:
    """A possible defect, its outline (n, 2) in px, and what a scorer is told of it."""

    defect: Defect
    outline: Floats
    features: Mapping[str, float]


def feature_table(proposals: Sequence[Proposal]) -> dict[str, Floats]:
    """Return each feature's value for each of one or more proposals."""
    names = list(proposals[0].features)
    table = np.array([list(each.features.values()) for each in proposals], np.float32)
    return dict(zip(names, table.T, strict=True))


@dataclass(frozen=True)
class Judge:
    """`real` gives the probability that a proposal lies on a defect, which becomes its score.

    `whole` gives the probability that it is exactly one defect, and not a part of one or several
    joined. That decides between proposals that overlap.
    """

    real: Scorer
    whole: Scorer

    @classmethod
    def named(cls, name: str, scorers: Mapping[str, Scorer] | None = None) -> Self:
        """Take the pair from a model's scorers, or else from the packaged model's."""
        scorers = scorers if scorers and name in scorers else _packaged_scorers()
        return cls(scorers[name], scorers[f"{name}_whole"])

    def as_scorers(self, name: str) -> dict[str, Scorer]:
        return {name: self.real, f"{name}_whole": self.whole}

    def __call__(self, proposals: Sequence[Proposal]) -> list[Proposal]:
        """Return the best proposals that lie apart, each with its defect's score set."""
        if not proposals:
            return []
        table = feature_table(proposals)
        scores, whole = self.real(table), self.whole(table)
        order = np.lexsort((-whole, scores < DEFAULT_MIN_SCORE))
        return apart(
            replace(proposals[k], defect=replace(proposals[k].defect, score=float(scores[k])))
            for k in order[scores[order] >= _LEAST_SCORE]
        )


@cache
def _packaged_scorers() -> dict[str, Scorer]:
    return ModelFile.read().scorers


def apart(ranked: Iterable[Proposal]) -> list[Proposal]:
    """Drop each proposal that covers, or is covered by, earlier ones of its kind.

    Those that are kept are painted on a map, so the time grows only with their area.
    """
    proposals = list(ranked)
    if len(proposals) < 2:
        return proposals
    points = np.concatenate([each.outline for each in proposals])
    step = max(0.5, float(np.ptp(points, axis=0).max()) / _MOST_CELLS)
    grid = Grid.around(points, 2 * step, step)
    maps = {kind: np.zeros(grid.shape, np.int32) for kind in KINDS}
    kept: list[Proposal] = []
    sizes = np.zeros(len(proposals) + 1)
    for each in proposals:
        window = grid.window(each.outline)
        own, numbers = cover(grid.crop(*window), each.outline), maps[each.defect.kind][window]
        under = numbers[own]
        others, shared = np.unique(under[under > 0], return_counts=True)
        if shared.sum() < 0.35 * len(under) and (shared < 0.5 * sizes[others]).all():
            kept.append(each)
            numbers[own], sizes[len(kept)] = len(kept), len(under)
    return kept


def as_detections(proposals: Iterable[Proposal], geometry: ParallelBeam) -> Detections:
    """Give each proposal its trace in a geometry."""
    pairs = (
        (
            each.defect,
            Trace.from_outline(each.defect.kind, each.outline, geometry, each.defect.score),
        )
        for each in proposals
    )
    return Detections.from_pairs(pairs, geometry)
