"""The defects that a pursuit found, as regions, without those that are within the tolerance."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from sinospect.arrays import Floats
from sinospect.defects import KINDS
from sinospect.defects.region import Region
from sinospect.inspection.reference.ellipsoids import Ellipsoid
from sinospect.inspection.reference.grouping import Patch, emptied, groups
from sinospect.inspection.reference.material import FAINTEST, Material
from sinospect.inspection.reference.pose import Pose
from sinospect.inspection.reference.pursuit import Pursuit
from sinospect.inspection.reference.tolerance import Surfaces


@dataclass(frozen=True, eq=False, repr=False)
class Outliner:
    """Turns the ellipsoids of a finished pursuit into regions, and drops those within tolerance."""

    pursuit: Pursuit
    surfaces: Surfaces
    material: Material
    pose: Pose

    def regions(self) -> list[Region]:
        found = (self._region(group) for group in groups([*map(self._emptied, self.pursuit.found)]))
        return [region for region in found if region is not None]

    def _levels(self, points: Floats) -> Floats:
        return self.material.at(points, self.pose)

    def _region(self, group: list[Ellipsoid]) -> Region | None:
        pursuit, grid = self.pursuit, self.material.grid
        if self._tolerated(group) or all(map(self._faint, group)):
            return None
        ratio = float(np.linalg.norm([pursuit.responses.ratio(each) for each in group]))
        score = float(expit((ratio**2 - pursuit.threshold**2) / 4))
        first = group[0]
        if len(group) == 1 and len(first.centre) == 2:
            turn = np.linspace(0, 2 * np.pi, 64, endpoint=False)
            outline = first.centre + np.column_stack([np.cos(turn), np.sin(turn)]) @ first.shape
            kind, contrast = KINDS[int(first.mass >= 0)], first.mass / first.volume
            return Region.from_outline(kind, outline, grid, contrast=contrast, score=score)
        strongest = max(group, key=lambda each: each.gain)
        patch = Patch.of(group, grid, len(self.material.slices))
        thin = strongest.half_axes[0] < 2 or len(group) == 1
        return patch.region(score, strongest.mass / strongest.volume if thin else None)

    def _emptied(self, ellipsoid: Ellipsoid) -> Ellipsoid:
        target = self.pursuit.target
        level = float(np.quantile(self._levels(ellipsoid.samples()), 0.75))
        ellipsoid.add_to(target.rays, target.beam)
        leeway = 9 * ellipsoid.gain / self.pursuit.responses.ratio(ellipsoid) ** 2
        sized = emptied(target.weighed(ellipsoid), level, target.weighed, leeway)
        ellipsoid.add_to(target.rays, target.beam, -1)
        return replace(sized, gain=ellipsoid.gain)

    def _faint(self, ellipsoid: Ellipsoid) -> bool:
        """Say whether it is as faint as good parts differ or, in the air, as errors of the beam."""
        in_air = self._levels(ellipsoid.samples()).mean() < 0.2 * self.material.level
        least = self.material.level * FAINTEST * (4 if in_air else 1)
        return abs(ellipsoid.mass) < least * ellipsoid.volume

    def _tolerated(self, group: list[Ellipsoid]) -> bool:
        """Say whether the surfaces nearby could add as much mass by moving within the tolerance."""
        surfaces, mass = self.surfaces, sum(each.mass for each in group)
        tolerance, near, room = surfaces.tolerance_px, np.zeros(len(surfaces.points), bool), 0.0
        for each in group:
            grown = each.resized(1.1 * each.half_axes + tolerance + 1)
            near |= grown.holds(surfaces.points)
            levels = self._levels(grown.samples())
            room += grown.volume * np.mean(levels if mass < 0 else levels.max() - levels)
        weights = surfaces.weights[near]
        total = abs(mass) + np.sign(mass) * (weights @ surfaces.moves_px[near])
        # A thin strut or a narrow bore that is gone altogether is never within the tolerance.
        return bool(total < min(1.1 * tolerance * weights.sum(), 0.75 * room))
