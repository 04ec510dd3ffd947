"""What a scorer is told of each candidate, and how large a thin one really is."""

from dataclasses import replace

import cv2
import numpy as np

from sinospect.arrays import Floats, Mask
from sinospect.defects import Defect
from sinospect.detection.incomplete.directions import coverage
from sinospect.detection.incomplete.inversion import Estimate
from sinospect.detection.incomplete.level_sets import Candidate, sign_of
from sinospect.detection.proposals import Proposal
from sinospect.tomography.outlines import area, disc, grown, shape_features

_SPREAD_CELLS = 8
_THIN_CELLS = 2.0
"""A void of less than this area for half its perimeter is too thin to show its depth."""


class Describer:
    """Holds the maps of one estimate that every candidate is measured against."""

    def __init__(self, estimate: Estimate, part: Mask) -> None:
        self.estimate, self.part = estimate, part
        image, rays = estimate.image, estimate.rays
        self.depth = cv2.distanceTransform(part.view(np.uint8), cv2.DIST_L2, 3)
        self.slope: Floats = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, disc(1))
        # Capped, so that the edges of strong defects do not pass for texture.
        inner = (self.depth > 2).astype(np.float32)
        room = cv2.blur(inner, (41, 41)) + 1e-3
        self.texture = cv2.blur(np.sqrt(np.minimum(self.slope, 0.3)) * inner, (41, 41)) / room
        self.scatter = cv2.blur(np.abs(estimate.left), (15, 15)) / estimate.noise

        point, middle = np.zeros_like(image), len(image) // 2
        point[middle - 20, middle + 13] = 1
        spread = np.roll(
            rays.shown(point), (20 + _SPREAD_CELLS - middle, _SPREAD_CELLS - 13 - middle), (0, 1)
        )
        self.spread = spread[: 2 * _SPREAD_CELLS + 1, : 2 * _SPREAD_CELLS + 1].copy()
        directions, covered = coverage(estimate.geometry)
        self.part_cells = np.count_nonzero(part) + 1
        self.common = {
            "arc": covered,
            "views": np.log(min(directions, 200)),
            "noise": np.log(estimate.noise + 1e-3),
            "excess": np.log(estimate.excess + 0.1),
            "one_material": estimate.prior == "one material",
            "overhang": estimate.silhouette.overhang,
        }

    def __call__(self, candidates: list[Candidate]) -> list[Proposal]:
        """Describe each, and say how many others are like it, as in a texture most are."""
        proposals = list(map(self._describe, candidates))
        peers = {}
        for name in ("contrast", "significance"):
            values = np.array([each.features[name] for each in proposals])
            peers[f"{name}_peers"] = np.log(
                len(values) - np.sort(values).searchsorted(values - 0.7)
            )
        return [
            replace(
                each,
                features={**each.features, **{name: counts[k] for name, counts in peers.items()}},
            )
            for k, each in enumerate(proposals)
        ]

    def _describe(self, candidate: Candidate) -> Proposal:
        estimate, window, mask = self.estimate, candidate.window, candidate.mask
        sign, step = sign_of(candidate.kind), estimate.rays.grid.step
        values, contrast = sign * estimate.image[window], candidate.inner - candidate.outer
        near, host = grown(mask, 1), abs(candidate.outer)
        beside, weights = near & ~mask, mask.astype(np.float32)
        cells = max(area(candidate.outline) / step**2, 0.3)

        # The prior flattens what is small. The unexplained rays say by how much.
        shown = cv2.filter2D(weights, -1, self.spread, borderType=cv2.BORDER_CONSTANT)[mask].sum()
        shown = max(shown, 0.1 * self.spread.max() * weights.sum())
        lost = sign * estimate.left[window][mask].sum() / shown
        mass = (
            np.maximum(values[near & self.part[window]] - candidate.outer, 0).sum()
            + lost * weights.sum()
        )
        significance = mass / weights.sum() * np.sqrt(shown * self.spread.max()) / estimate.noise

        points = candidate.outline / step
        centre, radii = points.mean(axis=0), np.hypot(*points.T)
        edge, around = np.sort(self.slope[window][beside]), np.sort(values[candidate.ring])
        edge, around = edge / contrast, (around - candidate.outer) / contrast
        features = shape_features(candidate.outline, step) | {
            "inclusion": sign,
            "share_of_part": np.sqrt(cells / self.part_cells),
            "contrast": np.log(contrast),
            "relative_contrast": np.log(contrast / (host + 0.02)),
            "host": np.log(host + 0.05),
            "mass": np.log(max(mass, 0) + 0.1),
            "lost": np.arcsinh(lost / contrast),
            "visibility": np.log(shown / weights.sum()),
            "significance": np.arcsinh(significance),
            "unevenness": np.log(values[mask].std() / contrast + 0.02),
            "edge": np.log(_at(edge, 0.5) + 0.05),
            "weakest_edge": np.log(_at(edge, 0.1) + 0.02),
            "ring_low": np.arcsinh(5 * _at(around, 0.15)),
            "ring_high": np.arcsinh(5 * _at(around, 0.85)),
            "ring_highest": np.arcsinh(5 * around[-1]),
            "texture": np.log(self.texture[window][mask].mean() + 0.02),
            "scatter": np.log(self.scatter[window][mask].mean() + 0.05),
            "least_depth": np.log(min(self.depth[window][mask].min(), 12) + 1),
            "greatest_depth": np.log(min(self.depth[window][mask].max(), 30) + 1),
            "openness": 1 - self.part[window][beside].mean(),
            "from_axis": np.log(np.hypot(*centre) + 1),
            "radial_extent": np.log((radii.std() + 0.2) / (points.std(axis=0).sum() + 0.2)),
            "piece": candidate.pieces == 0,
            "pieces": np.log(max(candidate.pieces, 1)),
        }
        defect = Defect.from_outline(
            candidate.kind, candidate.outline, sign * contrast * estimate.level
        )
        if sign < 0 and features["thickness"] < np.log(_THIN_CELLS) and host > 0.2:
            # It is taken to be empty, and as large as the attenuation that it removes.
            fill = float(np.clip(mass / host / cells, 0.05, 1.5))
            defect = replace(
                defect, radius_px=defect.radius_px * fill**0.5, contrast=-host * estimate.level
            )
        return Proposal(defect, candidate.outline, features | self.common)


def _at(ordered: Floats, share: float) -> float:
    return float(ordered[int(share * len(ordered))])
