"""A sinogram with its truth, and the seeds that keep the splits apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sinospect.arrays import Floats, Mask
from sinospect.defects import KINDS, Detections, Kind
from sinospect.defects.shapes import Shape
from sinospect.simulation.physics import Physics
from sinospect.tomography.geometry import ParallelBeam

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")
COUNTS, RADII_PX, CONTRASTS, PHOTONS = (0, 1000), (0.1, 4096.0), (0.0, 1000.0), (1.0, 1e15)
"""The least and the greatest values of the families' settings."""


def generator(split: Split, *keys: int) -> np.random.Generator:
    """Return a random stream. No choice of keys gives one split another's stream."""
    return np.random.default_rng([SPLITS.index(split), len(keys), *keys])


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def sometimes(rng: np.random.Generator, odds: float, low: float, high: float) -> float:
    """Return a log-uniform value with the probability `odds`, and otherwise 0."""
    return log_uniform(rng, low, high) if rng.random() < odds else 0.0


@dataclass(frozen=True)
class Flaw:
    """A defect to be simulated. `contrast` is the attenuation that it adds."""

    shape: Shape
    contrast: float

    @property
    def kind(self) -> Kind:
        return "inclusion" if self.contrast > 0 else "void"


@dataclass(frozen=True, eq=False)
class Exposure:
    """The true line integrals of a simulated scan, and the instrument that measured them."""

    integrals: Floats
    physics: Physics

    def measure(self, rng: np.random.Generator) -> Floats:
        return self.physics.measure(self.integrals, rng)


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    """A labelled sinogram of line integrals.

    `paths` (2, views, columns) is each ray's length in px through voids and through inclusions.
    Samples that share a `background` are not independent.
    """

    sinogram: Floats
    truth: Detections
    mask: Mask
    paths: Floats
    background: str
    exposure: Exposure | None = None

    @property
    def geometry(self) -> ParallelBeam:
        return self.truth.geometry


def label(
    sinogram: Floats,
    geometry: ParallelBeam,
    flaws: Sequence[Flaw],
    background: str,
    unit: float = 1.0,
    exposure: Exposure | None = None,
) -> Sample:
    """Attach the exact truth to a sinogram whose values are `unit` times the line integrals."""
    paths = np.zeros((2, *geometry.shape), dtype=np.float32)
    for flaw in flaws:
        flaw.shape.add_chords(paths[KINDS.index(flaw.kind)], geometry)
    truth = Detections(
        geometry=geometry,
        defects=tuple(flaw.shape.measure(flaw.kind, flaw.contrast * unit) for flaw in flaws),
        traces=tuple(flaw.shape.trace(flaw.kind, geometry) for flaw in flaws),
    )
    return Sample(
        sinogram=sinogram.astype(np.float32, copy=False),
        truth=truth,
        mask=paths[0] + paths[1] > 1e-4,
        paths=paths,
        background=background,
        exposure=exposure,
    )
