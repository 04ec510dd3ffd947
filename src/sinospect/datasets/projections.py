"""Simulated cone-beam scans, made on the fly from a seed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sinospect.arrays import check_size
from sinospect.parallel.threads import thread_map
from sinospect.ranges import SEEDS, check_fields
from sinospect.simulation.cone_samples import ConeSample, label_projections
from sinospect.simulation.magic_volume import MagicVolumes
from sinospect.simulation.sample import Split, generator
from sinospect.simulation.solid_castings import SolidCastings
from sinospect.tomography.cone import ConeBeam


@dataclass(frozen=True, kw_only=True)
class ConeDataset:
    """Scans of `views` projections over a full turn, each `size` px square.

    The beam's half-angle is `half_angle` degrees. A training sample is one projection of a new
    object, from any angle.
    """

    family: MagicVolumes | SolidCastings
    sizes: Mapping[Split, int]
    seed: int = 0
    views: int = 32
    size: int = 256
    half_angle: float = 9.0

    def __post_init__(self) -> None:
        check_fields(self, seed=SEEDS, views=(2, 2048), size=(32, 2048), half_angle=(0.1, 30.0))
        check_size(self.geometry.projections_shape)

    @cached_property
    def geometry(self) -> ConeBeam:
        source_px = self.size / 2 / np.tan(np.deg2rad(self.half_angle))
        return ConeBeam.evenly(self.views, self.size, self.size, source_px)

    def _sample(self, rng: np.random.Generator, geometry: ConeBeam, name: str) -> ConeSample:
        scan = self.family(rng, geometry)
        return label_projections(scan.projections, geometry, scan.flaws, name, scan.unit)

    def samples(self, split: Split) -> Iterator[ConeSample]:
        def make(index: int) -> ConeSample:
            rng = generator(split, self.seed, index)
            return self._sample(rng, self.geometry, f"{split}-{index}")

        return thread_map(make, range(self.sizes[split]), most=4)

    def clean_samples(self, count: int) -> Iterator[ConeSample]:
        family = replace(self.family, defects=(0, 0))
        return replace(self, family=family, sizes={"test": count}).samples("test")

    def training_sample(self, rng: np.random.Generator, views: int | None) -> ConeSample:
        one = replace(self.geometry, angles_rad=rng.uniform(0, 2 * np.pi, 1))
        return self._sample(rng, one, "train")
