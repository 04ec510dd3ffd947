"""Simulated parts, made on the fly from a seed."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, is_dataclass, replace
from typing import Any

import numpy as np

from sinospect.parallel.threads import thread_map
from sinospect.ranges import SEEDS, check_fields
from sinospect.simulation.parts import random_acquisition
from sinospect.simulation.sample import Sample, Split, generator
from sinospect.tomography.geometry import ParallelBeam

Family = Callable[[np.random.Generator, ParallelBeam, str], Sample]
"""Draws a part, scans it in the geometry, and gives the sample the name.

A dataclass with a range `defects` also gives defect-free parts, on which to count false calls.
"""


@dataclass(frozen=True, kw_only=True)
class PartsDataset:
    """Trains and validates on `family`, and tests on `test_family`.

    Whole sinograms have `views` views over `arc` degrees; training draws its own angles.
    """

    family: Family
    test_family: Family
    sizes: Mapping[Split, int]
    seed: int = 0
    views: int = 512
    columns: int = 512
    arc: float = 180.0

    def __post_init__(self) -> None:
        check_fields(self, seed=SEEDS, views=(2, 8192), columns=(128, 8192), arc=(10.0, 360.0))

    def samples(self, split: Split) -> Iterator[Sample]:
        family = self.test_family if split == "test" else self.family
        geometry = ParallelBeam.evenly(self.views, self.columns, self.arc)

        def make(index: int) -> Sample:
            return family(generator(split, self.seed, index), geometry, f"{split}-{index}")

        return thread_map(make, range(self.sizes[split]))

    def clean_samples(self, count: int) -> Iterator[Sample]:
        family: Any = self.test_family
        if not (is_dataclass(family) and np.shape(getattr(family, "defects", 0)) == (2,)):
            return iter(())
        clean: Any = replace(family, defects=(0, 0))  # type: ignore[type-var]
        return replace(self, test_family=clean, sizes={"test": count}).samples("test")

    def training_sample(self, rng: np.random.Generator, views: int | None) -> Sample:
        if views is None:
            return self.family(
                rng, ParallelBeam.evenly(self.views, self.columns, self.arc), "train"
            )
        return self.family(rng, random_acquisition(rng, views, self.columns), "train")
