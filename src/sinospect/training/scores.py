"""Fitting the search's scorer to labelled scans."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sinospect.arrays import Floats, Ints
from sinospect.datasets.dataset import Dataset
from sinospect.defects.region import Region
from sinospect.detection.model import Model
from sinospect.detection.scoring import Scorer
from sinospect.detection.search import SCORER, search
from sinospect.parallel.threads import thread_map
from sinospect.scans.opening import prepare_scan
from sinospect.scans.options import ScanOptions
from sinospect.simulation.castings import Castings
from sinospect.simulation.sample import Sample, generator
from sinospect.simulation.solid_castings import SolidScan
from sinospect.simulation.solid_hosts import level_at
from sinospect.simulation.solids import voxels_about
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.geometry import Geometry, Grid, ParallelBeam
from sinospect.training.oracle import Oracle

Table = dict[str, Floats]
"""The features of one scan's candidates, and their "label"."""

_MOST_OF_A_SCAN = 40
"""A scan with more defects counts for no more than one with this many."""


_RARITY = 2
"""Real parts have fewer defects than those of the training, by this factor."""


@dataclass(frozen=True, eq=False)
class Labelled:
    """Slices as `detect` reconstructs them, and each defect's number there: negative for a void."""

    slices: Floats
    numbers: Ints

    @classmethod
    def of_sample(cls, sample: Sample) -> Self:
        slices = reconstructed(sample.sinogram, sample.geometry)
        grid, numbers = Grid.centred(*slices.shape[1:]), np.zeros(slices.shape, np.int32)
        for number, trace in enumerate(sample.truth.traces, 1):
            region = Region.from_outline(trace.kind, trace.border(sample.geometry), grid)
            numbers[region.box][region.mask] = -number if trace.kind == "void" else number
        return cls(slices, numbers)

    @classmethod
    def of_solid(cls, scan: SolidScan) -> Self:
        slices = reconstructed(scan.projections, scan.geometry)
        numbers = np.zeros(slices.shape, np.int32)
        # A bore is a void wherever the slices show no opening of it.
        for number, (solid, added) in enumerate(scan.host, len(scan.flaws) + 1):
            if added < 0:
                window, points = voxels_about(solid, slices.shape)
                numbers[window][
                    solid.contains(points) & (level_at(scan.host, points) <= 0)
                ] = -number
        for number, flaw in enumerate(scan.flaws, 1):
            window, points = voxels_about(flaw.solid, slices.shape)
            # A sheet thinner than a voxel keeps the voxels that it passes through.
            near = [
                flaw.solid.contains(points + step) for step in 0.3 * np.r_[np.eye(3), -np.eye(3)]
            ]
            numbers[window][np.any(near, axis=0)] = -number if flaw.kind == "void" else number
        return cls(slices, numbers)

    def rows(self, some: slice) -> Self:
        return replace(self, slices=self.slices[some], numbers=self.numbers[some])

    def table(self) -> Table:
        oracle = Oracle(self.numbers)
        search(self.slices, oracle)
        return {name: np.concatenate(values) for name, values in oracle.table.items()}


def reconstructed(integrals: Floats, geometry: Geometry) -> Floats:
    """Clean and reconstruct line integrals of a known geometry, as `detect` would."""
    options = ScanOptions(center=geometry.center, values="integrals")
    if isinstance(geometry, ConeBeam):
        source = geometry.source_px
        options = replace(
            options, source_axis_mm=source, source_detector_mm=source, pixel_size_mm=1, roll_deg=0
        )
    scan = prepare_scan(integrals, np.rad2deg(geometry.angles_rad), options, checked=False)
    slices = scan.slab(scan.used)()
    if isinstance(geometry, ConeBeam):
        slices *= (
            np.hypot(scan.grid.x, scan.grid.y) <= geometry.seen_radius(scan.used)[:, None, None]
        )
    return slices


def refit_scores(model: Model, dataset: Dataset, count: int = 200) -> None:
    """Fit a model's scorer for the search, if it has one, further on `count` training scans.

    Castings are mixed in, so that it does not forget the kinds of defect that the dataset lacks.
    """
    if SCORER not in model.scorers:
        return

    def table(index: int) -> Table:
        rng = generator("train", index, 5)
        if index < count:
            return Labelled.of_sample(dataset.training_sample(rng, None)).table()
        return Labelled.of_sample(Castings()(rng, ParallelBeam.evenly(256, 320))).table()

    tables = thread_map(table, range(count + count // 2))
    model.scorers[SCORER] = fit_scorer(tables, model.scorers[SCORER], steps=2 * count)


def fit_scorer(tables: Iterable[Table], start: Scorer | None = None, steps: int = 12_000) -> Scorer:
    """Fit the search's scorer, from `start` if there is one. No one crowded scan rules the fit."""
    scans: Sequence[Table] = [table for table in tables if table]
    weights = [
        np.where(table["label"] > 0, 1, _RARITY) / max(1, table["label"].sum() / _MOST_OF_A_SCAN)
        for table in scans
    ]
    features = {name: np.concatenate([table[name] for table in scans]) for name in scans[0]}
    labels = features.pop("label")
    return Scorer.fit(
        features,
        labels,
        start,
        weights=np.concatenate(weights),
        widths=(96, 48),
        steps=steps,
        swaps=0.12,
    )
