"""Training batches as a pure function of the seed, the step and the rank."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import default_collate

from sinospect.arrays import Floats
from sinospect.datasets.dataset import Dataset
from sinospect.detection.features import Features, pad
from sinospect.simulation.sample import Sample, generator
from sinospect.tomography.backprojection import fbp
from sinospect.tomography.geometry import Grid
from sinospect.training.refinement_batches import about_axis, refinement_example, true_shares

Batch = dict[str, Tensor]


def cut_strip(layers: Floats, size: tuple[int, int], rng: np.random.Generator) -> Floats:
    """Cut a random window of `size`, most often one that holds a defect."""
    views, columns = size
    layers = pad(layers, views, columns)
    top = rng.integers(layers.shape[1] - views + 1)
    left, room = rng.integers(layers.shape[2] - columns + 1), layers.shape[2] - columns
    marked = np.flatnonzero(layers[-3, top + views // 2])
    if room and marked.size and rng.random() < 0.7:
        left = np.clip(rng.choice(marked) - int(rng.uniform(0.2, 0.8) * columns), 0, room)
    return layers[:, top : top + views, left : left + columns]


def cut_window(layers: Floats, size: tuple[int, int], rng: np.random.Generator) -> Floats:
    """Cut a random window of `size` from a projection, most often one that holds a defect."""
    layers = pad(layers, *size)
    room, marked = np.subtract(layers.shape[1:], size), np.argwhere(layers[-3])
    corner = rng.integers(room + 1)
    if len(marked) and rng.random() < 0.8:
        corner = np.clip(rng.choice(marked) - rng.uniform(0.15, 0.85, 2) * size, 0, room)
    top, left = corner.astype(int)
    return layers[:, top : top + size[0], left : left + size[1]]


@dataclass(frozen=True, kw_only=True)
class Batches(torch.utils.data.Dataset[Batch]):
    """`batches[step, rank]["strip"]` is (size, layers, views, columns).

    Its layers are the input channels, the mask and the path lengths. With `whole`, each strip is
    a whole scan, and the batch also holds what the refinement network needs.
    """

    dataset: Dataset
    features: Features
    size: int
    strip: tuple[int, int]
    seed: int
    whole: bool = False

    def __getitem__(self, key: tuple[int, int]) -> Batch:
        rng = generator("train", self.seed, *key, 0)
        views = None if self.features.reads_slices else self.strip[0]
        samples = (self.dataset.training_sample(rng, views) for _ in range(self.size))
        return default_collate([self._example(sample, rng) for sample in samples])

    def validation(self) -> list[dict[str, Floats]]:
        """Return one example from each validation sinogram."""
        rng = generator("val")
        return [self._example(sample, rng) for sample in self.dataset.samples("val")]

    def _example(self, sample: Sample, rng: np.random.Generator) -> dict[str, Floats]:
        self.features.check_beam(sample.geometry)
        if self.features.reads_slices:
            return self._slice_example(sample, rng)
        if self.features.reads_projections:
            view = rng.integers(sample.geometry.views)
            channels = self.features.compute(sample.sinogram[view])
            layers = np.stack([*channels, sample.mask[view], *sample.paths[:, view]])
            return {"strip": cut_window(layers, self.strip, rng).astype(np.float32)}
        layers = np.stack([sample.sinogram, sample.mask, *sample.paths], dtype=np.float32)
        geometry = sample.geometry
        if self.whole:
            layers, geometry = about_axis(layers, geometry, self.features.columns)
        chosen, few = self.features.choose_views(layers, geometry)
        chosen = np.concatenate([self.features.compute(chosen[0]), chosen[1:]])
        if not self.whole:
            return {"strip": cut_strip(chosen, self.strip, rng).astype(np.float32)}
        extra = refinement_example(layers[0], geometry, few, sample.truth, self.features)
        return {"strip": pad(chosen, len(extra["views"]), 0).astype(np.float32), **extra}

    def _slice_example(self, sample: Sample, rng: np.random.Generator) -> dict[str, Floats]:
        """Reconstruct a window of the size of a strip, most often one that holds a defect."""
        rows, columns = self.strip
        x, y = rng.uniform(-0.7, 0.7, 2) * sample.geometry.reach
        if sample.truth.defects and rng.random() < 0.6:
            defect = sample.truth.defects[int(rng.integers(len(sample.truth.defects)))]
            x, y = (defect.x_px, defect.y_px) + rng.uniform(-0.4, 0.4, 2) * (columns, rows)
        grid = Grid(left=x - columns / 2, top=y + rows / 2, rows=rows, columns=columns)
        image = fbp(sample.sinogram, sample.geometry, grid)
        return {"slice": self.features.of_slice(image), "shares": true_shares(sample.truth, grid)}


@dataclass(frozen=True)
class NextSteps(torch.utils.data.Sampler[tuple[int, int]]):
    """Yields the keys of the next `count` steps, so a resumed run picks up where it stopped."""

    steps_done: Callable[[], int]
    count: int
    rank: int

    def __iter__(self) -> Iterator[tuple[int, int]]:
        first = self.steps_done()
        return ((step, self.rank) for step in range(first, first + self.count))

    def __len__(self) -> int:
        return self.count
