"""`experiment=mrf`: every segmentation method on simulated metal parts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage

from sinospect.arrays import Ints
from sinospect.classical.segmentation.segment import segment
from sinospect.errors import InputError
from sinospect.evaluation.outcome import overlap
from sinospect.ranges import check_fields
from sinospect.report.charts import to_png
from sinospect.report.overlays import label_overlay
from sinospect.report.study import StudyResult, Table
from sinospect.simulation.metal import MetalScan, MetalSlice, table2_cuboid
from sinospect.volumes.regions import AIR, VOID

Scene = Callable[[np.random.Generator, int], MetalSlice]


def scores(labels: Ints, truth: MetalSlice) -> dict[str, float]:
    """A hole is found if half of it is void, and a void is false if it touches no hole."""
    void, hole = labels == VOID, truth.labels == VOID
    part, true_part = labels != AIR, truth.labels != AIR
    (holes, hole_count), (voids, void_count) = ndimage.label(hole), ndimage.label(void)
    covered = ndimage.mean(void, holes, np.arange(hole_count) + 1)
    return {
        "hole_dice": overlap(void, hole)["f1"],
        "part_dice": overlap(part, true_part)["f1"],
        "corner_dice": overlap(part & truth.corners, true_part & truth.corners)["f1"],
        "holes_found": float(np.mean(covered > 0.5)) if hole_count else 1.0,
        "false_voids": void_count - len(np.unique(voids[void & hole])),
    }


@dataclass(frozen=True, kw_only=True)
class MrfStudy:
    """Each scene is drawn `slices` times with holes, and as often without."""

    methods: tuple[str, ...]
    slices: int
    holes: int
    table2_size: int
    scan_size: int
    titanium: MetalScan
    steel: MetalScan

    def __post_init__(self) -> None:
        sizes = 128, 4096
        check_fields(self, slices=(1, 10_000), holes=(0, 1000), table2_size=sizes, scan_size=sizes)
        if not self.methods:
            raise InputError("study.methods is empty; name at least one")

    def __call__(self, seed: int) -> StudyResult:
        scenes: dict[str, Scene] = {
            "table2_cuboid": lambda rng, holes: table2_cuboid(rng, self.table2_size, holes),
            "titanium_cuboid": lambda rng, holes: self.titanium(rng, self.scan_size, holes),
            "steel_column": lambda rng, holes: self.steel(rng, self.scan_size, holes),
        }
        metrics, plots = {}, {}
        tables: dict[str, Table] = {}
        for number, (name, scene) in enumerate(scenes.items()):
            rngs = [np.random.default_rng([seed, number, index]) for index in range(self.slices)]
            pairs = [(scene(rng, self.holes), scene(rng, 0)) for rng in rngs]
            metrics[name] = {method: _mean_scores(method, pairs) for method in self.methods}
            tables[name] = [{"method": method, **row} for method, row in metrics[name].items()]
            plots[f"{name}, as each method labels it"] = self._plot(pairs[0][0])
        log = segment(pairs[0][0].image, "mrf2").icm_log
        return StudyResult(
            metrics=metrics | {"icm_log": log},
            tables=tables | {"ICM with two labels on the steel column": log},
            plots=plots,
            notes=[
                f"Means over {self.slices} simulated slices. The part includes its holes. "
                "Corners are what lies within 2% of the image's width of one. The last column "
                "counts the voids in a part that has none."
            ],
        )

    def _plot(self, truth: MetalSlice) -> bytes:
        labelled = {method: segment(truth.image, method).labels for method in self.methods}
        rows = len(labelled) // 4 + 1
        figure = Figure(figsize=(12, 3.2 * rows), layout="constrained")
        low, high = np.quantile(truth.image, [0.01, 0.999])
        for index, (name, labels) in enumerate(({"truth": truth.labels} | labelled).items(), 1):
            axes = figure.add_subplot(rows, 4, index, title=name, xticks=[], yticks=[])
            axes.imshow(label_overlay(truth.image, (low, high), labels).picture)
        return to_png(figure)


def _mean_scores(method: str, pairs: list[tuple[MetalSlice, MetalSlice]]) -> dict[str, float]:
    rows = [
        scores(segment(holed.image, method).labels, holed)
        | {"voids_if_sound": segment(solid.image, method).regions.void_count}
        for holed, solid in pairs
    ]
    return {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}
