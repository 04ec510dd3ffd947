"""The paper task: textured discs and squares added to background slices."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from sinospect.arrays import Floats, Mask
from sinospect.ranges import SEEDS, check_count, check_fields
from sinospect.simulation.magic_cube import SIZE, magic_cube_slice
from sinospect.simulation.paper_defects import PaperDefects, in_view
from sinospect.simulation.physics import Physics
from sinospect.simulation.sample import Sample, Split, generator, label
from sinospect.tomography.geometry import Grid, ParallelBeam
from sinospect.tomography.lanes import LANES
from sinospect.tomography.projection import Projector, project

_PX_PER_UNIT_ABSORBANCE = 100.0


@dataclass(frozen=True, eq=False)
class Background:
    """A slice (512, 512), where the object is in it, and the phantom or patient it is from."""

    image: Floats
    body: Mask
    name: str


class Backgrounds(Protocol):
    def get(self, split: Split, index: int) -> Background:
        """Return a slice of the split, for any index from 0 up."""


@dataclass(frozen=True)
class MagicCubes:
    """One slice from each of any number of phantoms."""

    seed: int = 0

    def __post_init__(self) -> None:
        check_fields(self, seed=SEEDS)

    def get(self, split: Split, index: int) -> Background:
        image, cube = magic_cube_slice(generator(split, self.seed, index, 0))
        return Background(image, cube, f"{split}-{index}")


@dataclass(frozen=True, kw_only=True)
class PaperDataset:
    """Whole sinograms come from projecting the whole slice, defects and all.

    Training projects `training_backgrounds` slices once, and adds each defect's own projection
    to a strip of their views. With `photons`, 100 px of unit attenuation absorb 1 − 1/e.
    `root` only records where the backgrounds come from.
    """

    backgrounds: Backgrounds
    defects: PaperDefects
    training_defects: PaperDefects
    sizes: Mapping[Split, int]
    training_backgrounds: int = 128
    seed: int = 0
    views: int = 512
    photons: float | None = None
    projector: Projector = project
    root: str | None = None

    def __post_init__(self) -> None:
        check_fields(
            self, seed=SEEDS, views=(2, 8192), photons=(1.0, 1e15), training_backgrounds=(1, 10**6)
        )
        check_count("the backgrounds", self.training_backgrounds * self.views * SIZE)

    @cached_property
    def geometry(self) -> ParallelBeam:
        return ParallelBeam.evenly(self.views, SIZE)

    def samples(self, split: Split) -> Iterator[Sample]:
        defects = self.training_defects if split == "train" else self.defects
        for start in range(0, self.sizes[split], LANES):
            scenes, images = [], []
            for index in range(start, min(start + LANES, self.sizes[split])):
                rng = generator(split, self.seed, index)
                background = self.backgrounds.get(split, index)
                image, flaws = background.image.copy(), []
                for flaw, window, added in defects.draw(rng, in_view(background.body)):
                    image[window] += added
                    flaws.append(flaw)
                images.append(image)
                scenes.append((rng, flaws, background.name))
            sinograms = self.projector(np.stack(images), self.geometry)
            for sinogram, (rng, flaws, name) in zip(sinograms, scenes, strict=True):
                yield label(self._expose(sinogram, rng), self.geometry, flaws, name)

    def clean_samples(self, count: int) -> Iterator[Sample]:
        none = replace(self.defects, count=(0, 0))
        return replace(self, defects=none, sizes={"test": count}).samples("test")

    @cached_property
    def _projected(self) -> Sequence[tuple[Floats, Mask]]:
        count = self.training_backgrounds
        projected: list[tuple[Floats, Mask]] = []
        for start in range(0, count, LANES):
            indices = range(start, min(start + LANES, count))
            group = [self.backgrounds.get("train", index) for index in indices]
            sinograms = self.projector(np.stack([each.image for each in group]), self.geometry)
            projected += zip(sinograms, (in_view(each.body) for each in group), strict=True)
        return projected

    def training_sample(self, rng: np.random.Generator, views: int | None) -> Sample:
        sinogram, body = self._projected[int(rng.integers(len(self._projected)))]
        chosen = rng.integers(2 * self.views) + np.arange(min(views or self.views, self.views))
        strip = sinogram[chosen % self.views]
        opposite = chosen // self.views % 2 == 1
        strip[opposite] = strip[opposite, ::-1]
        geometry = ParallelBeam.from_degrees(chosen * (180 / self.views), SIZE)
        grid, flaws = Grid.centred(SIZE, SIZE), []
        for flaw, window, added in self.training_defects.draw(rng, body):
            strip += project(added, geometry, grid.crop(*window))
            flaws.append(flaw)
        return label(self._expose(strip, rng), geometry, flaws, "train")

    def _expose(self, sinogram: Floats, rng: np.random.Generator) -> Floats:
        if self.photons is None:
            return sinogram
        unit = _PX_PER_UNIT_ABSORBANCE
        return Physics(photons=self.photons).measure(sinogram / unit, rng) * unit
