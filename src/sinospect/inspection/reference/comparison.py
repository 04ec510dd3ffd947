"""The result of `detect` with a reference."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sinospect.arrays import Floats
from sinospect.defects.measures import Measures
from sinospect.inspection.reference.material import Material
from sinospect.inspection.reference.pose import Pose
from sinospect.inspection.reference.residual import Residual
from sinospect.inspection.result import Inspection


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison(Inspection):
    """An inspection against a reference.

    Its table has each defect's place on the reference too, as `reference_x_px` and so on.

    Attributes:
        pose: Where the part lay, compared with the reference.
        residual: The scan less the reference's rays in that pose, on an upright detector.
        material: The reference's reconstruction.
    """

    pose: Pose
    tolerance_px: float
    residual: Residual
    material: Material

    @cached_property
    def measures(self) -> Measures:
        measures = super().measures
        places = self.pose.to_reference(
            np.column_stack([measures.columns[f"{a}_px"] for a in "xyz"])
        )
        units = {"px": 1.0} | ({"mm": measures.px_mm} if measures.px_mm else {})
        more = {
            f"reference_{axis}_{unit}": scale * values
            for unit, scale in units.items()
            for axis, values in zip("xyz", places.T, strict=True)
        }
        return replace(measures, columns=measures.columns | more)

    @property
    def reference_places(self) -> Floats:
        """(defects, 3): the (x, y, z) in px of each defect on the reference."""
        return np.column_stack([self.measures.columns[f"reference_{axis}_px"] for axis in "xyz"])

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"pose": self.pose.record(), "tolerance_px": self.tolerance_px}

    @property
    def summary(self) -> str:
        turn, *shift = list(self.pose.record().values())[: 3 + (self.prepared.count > 1)]
        shifted = ", ".join(f"{round(each, 1) + 0.0:.1f}" for each in shift)
        pose = f"turned {round(turn, 1) + 0.0:.1f}° and shifted ({shifted}) px from the reference"
        return f"{super().summary}; {pose}"
