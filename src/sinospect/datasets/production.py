"""A simulated production line: one full scan of a good part, and few views of its copies."""

from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np

from sinospect.arrays import Floats
from sinospect.defects import Defect
from sinospect.errors import InputError
from sinospect.inspection.reference.good_part import Reference
from sinospect.ranges import check_fields
from sinospect.simulation.designed import Design, DesignedPart
from sinospect.simulation.physics import PLAIN_INSTRUMENT
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.geometry import Geometry, ParallelBeam


@dataclass(frozen=True, eq=False, repr=False)
class ScannedPart:
    """A part in its pose, and its measured line integrals."""

    part: DesignedPart
    geometry: Geometry
    integrals: Floats

    @property
    def angles(self) -> Floats:
        """In degrees."""
        return np.rad2deg(self.geometry.angles_rad)

    @property
    def truth(self) -> tuple[Defect, ...]:
        return self.part.truth


@dataclass(frozen=True, kw_only=True)
class Production:
    """Designed parts with pores, on the instrument of the parts test.

    With a `cone_deg` the beam is a cone of that half-angle, on a square detector, and the views
    cover a turn. Without, it is one row of a parallel beam, and they cover half a turn. Each copy
    is turned by any angle, shifted by up to 15 px across the axis and 3 px along it, has its
    surfaces off by up to `variation_px`, and attenuates up to 4% more or less.
    """

    design: str = "plate"
    columns: int = 512
    cone_deg: float = 0.0
    views: int = 12
    reference_views: int = 1024
    photons: float = 50_000.0
    variation_px: float = 0.0
    pores: tuple[int, int] = (0, 3)
    radius_px: tuple[float, float] = (3.0, 8.0)

    def __post_init__(self) -> None:
        check_fields(
            self,
            ordered=("pores", "radius_px"),
            columns=(64, 4096),
            cone_deg=(0.0, 25.0),
            views=(4, 8192),
            reference_views=(64, 8192),
            photons=(1.0, 1e15),
            variation_px=(0.0, self.columns / 200),
            pores=(0, 1000),
            radius_px=(0.1, 1024.0),
        )
        if self.design not in get_args(Design):
            raise InputError(f"design={self.design} is not one of {', '.join(get_args(Design))}")

    @property
    def options(self) -> dict[str, Any]:
        """What `detect` must be told of the beam. One px is 1 mm."""
        if not self.cone_deg:
            return {}
        source = self.columns / 2 / np.tan(np.deg2rad(self.cone_deg))
        return {"pixel_size_mm": 2.0, "source_axis_mm": source, "source_detector_mm": 2 * source}

    def _geometry(self, views: int, arc: float) -> Geometry:
        if self.cone_deg:
            source = self.options["source_axis_mm"]
            return ConeBeam.evenly(views, self.columns, self.columns, source)
        return ParallelBeam.evenly(views, self.columns, arc)

    def good(self, rng: np.random.Generator) -> ScannedPart:
        """Draw a design, and scan it over a full turn with the instrument's whole dose."""
        design: Any = self.design
        part = DesignedPart.draw(design, rng, self.columns if self.cone_deg else 1, self.columns)
        geometry = self._geometry(self.reference_views, 360)
        return ScannedPart(part, geometry, part.scan(geometry, PLAIN_INSTRUMENT, rng))

    def reference(self, good: ScannedPart) -> Reference:
        return Reference(good.integrals, good.angles, **self.options)

    def copy(self, design: DesignedPart, rng: np.random.Generator) -> ScannedPart:
        """Make a part with pores after a design, and scan it."""
        count = int(rng.integers(self.pores[0], self.pores[1] + 1))
        made = design.varied(rng, self.variation_px).with_pores(rng, count, self.radius_px)
        return self.scanned(made, rng)

    def scanned(self, part: DesignedPart, rng: np.random.Generator) -> ScannedPart:
        """Scan a part in a random pose."""
        part, geometry = (
            part.placed(rng, min(15, self.columns / 17)),
            self._geometry(self.views, 180),
        )
        physics = replace(PLAIN_INSTRUMENT, photons=self.photons)
        return ScannedPart(
            part, geometry, part.scan(geometry, physics, rng, rng.uniform(0.96, 1.04))
        )
