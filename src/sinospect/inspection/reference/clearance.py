"""What some views can and cannot show of a part."""

import numpy as np

from sinospect.arrays import Floats, Mask
from sinospect.errors import InputError
from sinospect.inspection.reference.frames import Beam, blurred, scatter
from sinospect.inspection.reference.matched import sum_at, void_ratios
from sinospect.inspection.reference.pursuit import Pursuit
from sinospect.inspection.reference.residual import Residual

_NINE_IN_TEN = 1.28
_LEAST_SIGHTINGS = 3
_LEAST_LIKENESS = 0.6
_SURFACES_SHARE = 0.85
"""What is left of a void's signal once the surfaces and the beam have been fitted."""


def check_likeness(scan: Floats, predicted: Floats, known: Mask, tolerance_px: float) -> None:
    """Refuse a scan that does not show most of the reference's features, where they should be.

    Defects add features, but take few away, so a part with many of them is still recognised.
    """
    if known.mean() < 0.1:
        raise InputError(
            "the reference has hardly any of this scan's rays; give a reference over a full turn"
        )
    some, width = np.s_[:: max(1, len(scan) // 12)], max(1.5, 1.5 * tolerance_px)
    own, wanted = (blurred(v[some], width) - blurred(v[some], 3 * width) for v in (scan, predicted))
    energy = blurred(wanted**2, 3 * width)
    clear = known[some] & (energy > max(np.median(energy) / 4, 0.004 * np.quantile(energy, 0.98)))
    shares = blurred(own * wanted, 3 * width)[clear] / energy[clear]
    sizes = np.sqrt(energy[clear])
    sizes = np.minimum(sizes, np.quantile(sizes, 0.8)) if sizes.size else sizes
    likeness = float(shares.clip(-1, 2) @ sizes / max(sizes.sum(), 1e-30))
    if likeness < _LEAST_LIKENESS:
        raise InputError(
            "it cannot be brought into register with the reference: at the best turn and shift it "
            f"shows {max(likeness, 0):.0%} of the reference's features; it may be another part, so "
            "check --reference and both scans' angles"
        )
    own, wanted = (each[some][known[some]].astype(float) for each in (scan, predicted))
    gain = np.cov(own, wanted)[0, 1] / wanted.var()
    if not 0.7 < gain < 1.4:
        raise InputError(
            f"it attenuates {gain:.2g} times as much as the reference; it may be another part or "
            "material, or be saved in other units"
        )


def detectable_diameter(pursuit: Pursuit, points: Floats, levels: Floats) -> float | None:
    """Return that of the smallest void that is found nine times in ten at the worst of the points.

    `levels` is the attenuation about each.
    """
    if not len(points):
        return None
    wanted, last = pursuit.threshold + _NINE_IN_TEN, (0.0, 0.0)
    for radius in 0.5 * 1.5 ** np.arange(13):
        ratios = levels * void_ratios(pursuit.target, points, radius)
        worst = _SURFACES_SHARE * np.quantile(ratios, 0.002) / pursuit.responses.excess_at(radius)
        if worst >= wanted:
            return 2 * float(np.interp(wanted, [last[1], worst], [last[0], radius]))
        last = radius, worst
    return None


def sightings(known: Mask, beam: Beam, points: Floats) -> tuple[Mask, list[str]]:
    """Return which points of the part enough views show, and the doubts about the others."""
    seen = sum_at(known.astype(np.float32), beam, points) >= _LEAST_SIGHTINGS
    doubts = []
    if seen.mean() < 0.999:
        doubts.append(
            f"{1 - seen.mean():.1%} of the part is in fewer than {_LEAST_SIGHTINGS} views that "
            "both the scan and the reference have, and was not inspected"
        )
    return seen, doubts


def directions_doubts(beam: Beam, defects: int) -> list[str]:
    """Say so if the views are too alike to place a defect, or to tell it from a ghost."""
    across = np.linalg.eigvalsh(beam.normals.T @ beam.normals / len(beam.normals))[0]
    if across < np.sin(np.deg2rad(10)) ** 2:
        return [
            "the views look from nearly one direction, so a flat defect across them is not seen"
        ]
    folded = np.sort(np.arctan2(beam.normals[:, 1], beam.normals[:, 0]) % np.pi)
    steps = np.diff(folded, append=folded[0] + np.pi)
    if defects > 1 and np.minimum(steps / np.deg2rad(10), 1).sum() < 2.5:
        return ["the views have only two directions, so defects cannot be told from their ghosts"]
    return []


def unexplained(pursuit: Pursuit, residual: Residual) -> list[str]:
    """Say so if the rays still differ from the reference's after all that was found."""
    target = pursuit.target
    scores = blurred(target.rays * np.sqrt(target.weights), 1.5)
    within = (residual.predicted > 0.05 * residual.predicted.max()) & (target.weights > 0)
    usual = max(scatter(scores[within][::3]), 0.43 if scores.shape[1] == 1 else 0.19)
    share = float((np.abs(scores[within]) > 5 * usual).mean())
    if not pursuit.settled:
        return ["the part differs from the reference in more places than these views can resolve"]
    if share > 0.01:
        return [
            f"{share:.1%} of the rays through the part differ from the reference's in a way that "
            "the defects which were found do not explain"
        ]
    return []
