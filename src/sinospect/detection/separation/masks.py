"""Separation from a mask alone, for masks with gaps and ragged edges."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from sinospect.arrays import Floats, Mask
from sinospect.defects import Trace
from sinospect.detection.contrasts import fit_contrasts
from sinospect.detection.evidence import Evidence
from sinospect.detection.separation.mask_runs import Runs
from sinospect.detection.separation.paths import PathBackprojection
from sinospect.ranges import check_fields


@dataclass(frozen=True)
class MaskBackprojection:
    """Gives each run of the mask the path lengths of a disc as wide, and backprojects those.

    A candidate's backing is the share of its own rays in the mask: even odds at `least_share`.
    """

    floor: float = 0.09
    least_share: float = 0.33

    def __post_init__(self) -> None:
        check_fields(self, floor=(0.01, 1.0), least_share=(0.0, 1.0))

    def __call__(self, evidence: Evidence) -> list[Trace]:
        runs, geometry = Runs.of(evidence.mask), evidence.geometry
        paths = np.zeros((2, *geometry.shape), dtype=np.float32)
        for view, lower, upper in zip(runs.view, runs.lower, runs.upper, strict=True):
            columns = np.arange(int(lower + 0.5), int(upper + 0.5))
            paths[1, view, columns] = 2 * np.sqrt((columns - lower) * (upper - columns))
        candidates = PathBackprojection(floor=self.floor)(replace(evidence, paths=paths))
        contrasts, _ = fit_contrasts([trace.border(geometry) for trace in candidates], evidence)
        shares = _own_shares([trace.mask(geometry.columns) for trace in candidates], evidence.mask)
        scores = expit(10 * (shares - self.least_share)).tolist()
        traces = [
            replace(trace, kind="inclusion" if contrast > 0 else "void", score=score)
            for trace, contrast, score in zip(candidates, contrasts, scores, strict=True)
        ]
        return sorted(traces, key=lambda trace: -trace.score)


def _own_shares(bands: list[Mask], mask: Mask) -> Floats:
    """Return the share of each band that the mask holds, where no fuller band accounts for it.

    A ghost, where real traces cross, has nothing of its own.
    """
    rays, held = [np.flatnonzero(band) for band in bands], mask.ravel()
    free, shares = np.ones(mask.size, bool), np.zeros(len(bands))

    def share(index: int) -> float:
        own = rays[index][free[rays[index]]]
        return float(held[own].sum() / max(len(own), len(rays[index]) / 4, 1))

    waiting = list(range(len(bands)))
    while waiting:
        waiting.remove(fullest := max(waiting, key=share))
        shares[fullest] = share(fullest)
        free[rays[fullest]] = False
    return shares
