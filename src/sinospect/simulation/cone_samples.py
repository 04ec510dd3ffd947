"""Cone-beam projections with their truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sinospect.arrays import Floats
from sinospect.defects import KINDS
from sinospect.defects.shadows import ConeDetections, Shadow
from sinospect.simulation.sample import Sample
from sinospect.simulation.solid_flaws import SolidFlaw
from sinospect.simulation.solids import Solid
from sinospect.tomography.cone import ConeBeam


@dataclass(frozen=True, kw_only=True, eq=False)
class ConeSample(Sample):
    """A sample whose `sinogram`, `mask` and `paths` end in (views, rows, columns)."""

    truth: ConeDetections
    solids: tuple[Solid, ...]


def label_projections(
    projections: Floats,
    geometry: ConeBeam,
    flaws: Sequence[SolidFlaw],
    background: str,
    unit: float = 1.0,
) -> ConeSample:
    """Attach the exact truth to projections whose values are `unit` times the line integrals."""
    paths = np.zeros((2, *projections.shape), dtype=np.float32)
    chords, shadows = np.zeros(projections.shape, dtype=np.float32), []
    for flaw in flaws:
        solid = flaw.solid
        solid.add_chords(chords, geometry, rays=1)
        rays = np.flatnonzero(chords > 0)
        shadows.append(Shadow.of(flaw.kind, solid.surface, geometry, rays, chords.ravel()[rays]))
        paths[KINDS.index(flaw.kind)].ravel()[rays] += shadows[-1].lengths
        chords.ravel()[rays] = 0
    defects = tuple(flaw.measure(unit) for flaw in flaws)
    truth = ConeDetections(geometry=geometry, defects=defects, traces=tuple(shadows))
    return ConeSample(
        sinogram=projections.astype(np.float32, copy=False),
        truth=truth,
        mask=truth.mask(),
        paths=paths,
        background=background,
        solids=tuple(flaw.solid for flaw in flaws),
    )
