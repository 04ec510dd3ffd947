"""Segmenting a reconstructed slice or volume into air, material and enclosed voids."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from sinospect.arrays import Ints, Mask
from sinospect.classical import thresholds
from sinospect.classical.segmentation.adaptive_mrf import AdaptiveMrf
from sinospect.errors import InputError
from sinospect.parallel.spreading import spread
from sinospect.volumes.blocks import Block, Joiner, blocks
from sinospect.volumes.histogram import Histogram, histogram_of
from sinospect.volumes.missing import filled, measured_part
from sinospect.volumes.regions import Regions, find_regions
from sinospect.volumes.volume import Region, Spacing, Volume, origin_of


class Labeller(Protocol):
    """A picklable pure function of a block: what is not material in its core, and ICM's logs."""

    @property
    def halo(self) -> tuple[int, int] | None: ...

    @property
    def settings(self) -> dict[str, Any]: ...

    def __call__(self, block: Block) -> tuple[Mask, list[Ints]]: ...


@dataclass(frozen=True)
class Threshold:
    """Material is what lies above the last of the thresholds."""

    thresholds: list[float]
    halo = None

    @property
    def settings(self) -> dict[str, Any]:
        return {"thresholds": self.thresholds}

    def __call__(self, block: Block) -> tuple[Mask, list[Ints]]:
        grey, limit = np.stack(block.pages), self.thresholds[-1]
        return grey <= (limit if grey.dtype.kind == "f" else math.floor(limit)), []


def _paper_mrf(labels: int, constrained: bool, volume: Volume, histogram: Histogram) -> Labeller:
    from sinospect.classical.segmentation.paper_mrf import PaperMrf  # Numba is slow to start

    return PaperMrf.fit(volume, histogram, labels, constrained)


METHODS: dict[str, Callable[[Volume, Histogram], Labeller]] = {
    "mrf": AdaptiveMrf.fit,
    "mrf2": partial(_paper_mrf, 2, False),
    "mrf3": partial(_paper_mrf, 3, False),
    "mrf3-constrained": partial(_paper_mrf, 3, True),
    "otsu": lambda _, histogram: Threshold([thresholds.otsu(histogram)]),
    "multi-otsu": lambda _, histogram: Threshold(thresholds.multi_otsu(histogram)),
    "iso50": lambda _, histogram: Threshold([thresholds.iso50(histogram)]),
}


@dataclass(frozen=True, kw_only=True)
class Segmentation:
    """`regions.labels` gives the labels slice by slice, and `labels` gives them all at once.

    `voids` has a row for each enclosed void, largest first. `icm_log` is the paper's Table 3,
    for the paper's methods. `grey` is what was segmented: the region of interest, which starts
    at `origin` in a volume of `whole_shape`.
    """

    method: str
    settings: dict[str, Any]
    regions: Regions = field(repr=False)
    icm_log: list[dict[str, float]]
    histogram: Histogram = field(repr=False)
    grey: Volume = field(repr=False)
    ndim: int
    origin: list[int]
    whole_shape: tuple[int, ...]

    @cached_property
    def labels(self) -> Ints:
        """uint8: 0 air open to the outside, 1 material, 2 enclosed void. An image stays 2D."""
        return self.regions.labels[0 if self.ndim == 2 else slice(None)]

    @cached_property
    def voids(self) -> list[dict[str, float]]:
        return self.largest_voids(len(self.regions.voxels))

    def largest_voids(self, most: int) -> list[dict[str, float]]:
        columns = self.void_columns
        rows = zip(*(values[:most].tolist() for values in columns.values()), strict=True)
        return [dict(zip(columns, values, strict=True)) for values in rows]

    @cached_property
    def void_columns(self) -> dict[str, np.ndarray]:
        """The same table as `voids`, column by column."""
        return _void_columns(self.regions, self.origin, self.whole_shape)


def segment(
    data: Any,
    method: str = "mrf",
    *,
    roi: Region | None = None,
    voxel_mm: float | Spacing | None = None,
    slab: int | None = None,
) -> Segmentation:
    """Segment an image (y, x) or a volume (z, y, x), in which material is the brighter.

    `method` is one of METHODS. `roi` holds a slice for each axis. `slab`, the number of slices
    labelled at a time, changes the memory needed and never the result.
    """
    if method not in METHODS:
        raise InputError(f"{method!r} is not a method; choose one of {', '.join(METHODS)}")
    if slab is not None and slab < 1:
        raise InputError(f"the slab is {slab}; give at least 1 slice")
    whole = Volume.of(data)
    volume = measured_part(whole, roi, voxel_mm)
    histogram = histogram_of(volume)
    if histogram.total < volume.size:
        volume = filled(volume, *thresholds.peaks(histogram))
    labeller = METHODS[method](volume, histogram)
    logs: list[Ints] = []

    def empty_slices() -> Iterator[Mask]:
        joiner = Joiner(volume.shape[1:])
        # Each thread holds a block, so their number is capped to bound the memory.
        for core, log in spread(labeller, blocks(volume, labeller.halo, slab), most=4):
            logs.extend(log)
            yield from joiner.add(core)

    regions = find_regions(empty_slices(), volume)
    return Segmentation(
        method=method,
        settings=labeller.settings | {"missing_voxels": volume.size - int(histogram.total)},
        regions=regions,
        icm_log=_icm_rows(logs),
        histogram=histogram,
        grey=volume,
        ndim=np.ndim(data),
        origin=origin_of(roi),
        whole_shape=whole.shape,
    )


def _void_columns(
    regions: Regions, origin: list[int], shape: tuple[int, ...]
) -> dict[str, np.ndarray]:
    """x points right and y up from the middle of the whole slice; z is the slice's number."""
    z, row, column = (regions.centres + origin).T
    x, y = column - (shape[2] - 1) / 2, (shape[1] - 1) / 2 - row
    flat = len(regions.labels) == 1
    size, power = ("area", 2) if flat else ("volume", 3)

    def diameter(amount: np.ndarray) -> np.ndarray:
        return (amount * (4 if flat else 6) / np.pi) ** (1 / power)

    columns = {
        **{"id": np.arange(len(z)) + 1, "x_px": x, "y_px": y, "z_px": z},
        **{"row": row, "column": column, f"{size}_px{power}": regions.voxels},
        **{"diameter_px": diameter(regions.voxels), "sphericity": regions.sphericity},
    }
    if mm := regions.labels.voxel_mm:
        amount = regions.voxels * np.prod(mm[flat:])
        columns |= {"x_mm": x * mm[2], "y_mm": y * mm[1], "z_mm": z * mm[0]}
        columns |= {f"{size}_mm{power}": amount, "diameter_mm": diameter(amount)}
    return columns


def _icm_rows(logs: list[Ints]) -> list[dict[str, float]]:
    totals = np.zeros((max(map(len, logs), default=0), 2))
    for log in logs:
        totals[: len(log)] += log
    return [
        {
            "iteration": iteration,
            "evaluated_percent": 100 * evaluated / totals[0, 0].item(),
            "changed_percent": 100 * changed / totals[0, 0].item(),
            "changes_per_evaluation": changed / evaluated,
        }
        for iteration, (evaluated, changed) in enumerate(totals.tolist(), 1)
        if evaluated
    ]
