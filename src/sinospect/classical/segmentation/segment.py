"""Segmenting a reconstructed slice or volume into air, material and enclosed voids."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from sinospect.arrays import Ints, Mask
from sinospect.classical import global_thresholds as thresholds
from sinospect.classical.noise import noise_doubt
from sinospect.classical.segmentation.adaptive_mrf import AdaptiveMrf
from sinospect.classical.segmentation.detectable import detectable_diameter_px
from sinospect.defects.display import counted
from sinospect.defects.measured import Measured
from sinospect.defects.voxels import Voxels, air_and_part
from sinospect.errors import InputError
from sinospect.parallel.spreading import spread
from sinospect.volumes.blocks import Block, Joiner, blocks
from sinospect.volumes.histogram import Histogram, histogram_of
from sinospect.volumes.missing import filled, measured_part
from sinospect.volumes.regions import Regions, find_regions
from sinospect.volumes.runs import batched
from sinospect.volumes.spool import Spool
from sinospect.volumes.volume import Region, Spacing, Volume, origin_of

if TYPE_CHECKING:
    from sinospect.defects.measures import Measures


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


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Segmentation(Measured):
    """A slice or a volume as air, material and enclosed voids, which are measured as by `detect`.

    Attributes:
        regions: `regions.labels` gives the labels slice by slice, and `labels` all at once.
        icm_log: The paper's Table 3, for the paper's methods.
        grey: What was segmented: the region of interest, which starts at `origin` in a volume
            of `whole_shape`.
    """

    method: str
    settings: dict[str, Any]
    regions: Regions
    icm_log: list[dict[str, float]]
    histogram: Histogram
    grey: Volume
    ndim: int
    origin: list[int]
    whole_shape: tuple[int, ...]
    _labeller: Labeller

    @cached_property
    def labels(self) -> Ints:
        """uint8: 0 air open to the outside, 1 material, 2 enclosed void. An image stays 2D."""
        return self.regions.labels[0 if self.ndim == 2 else slice(None)]

    @cached_property
    def voids(self) -> list[dict[str, Any]]:
        """A dictionary for each enclosed void, largest first, as `records` gives them."""
        return self.records()

    @cached_property
    def measures(self) -> "Measures":
        from sinospect.defects.measures import Measures  # Numba is slow to start

        (z, row, column), shape = self.origin, self.grey.shape
        middle_row, middle_column = ((side - 1) / 2 for side in self.whole_shape[1:])
        air, part_voxels = air_and_part(self.regions.air_runs(), shape)
        voxels = Voxels(
            shape=shape,
            solid=shape[0] > 1,
            corner=(z, middle_row - row, column - middle_column),
            voxel_mm=self.grey.voxel_mm,
            count=len(self.regions.voxels),
            defects=Spool(batched(self.regions.void_runs())),
            air=air,
            part_voxels=part_voxels,
            field_px=np.full(shape[0], float(sum(self.whole_shape))),
            offset=(row, column),
        )
        return Measures.of(voxels)

    @property
    def slices(self) -> Volume:
        """The grey slices. Wild floats, which would drown any picture, are clipped."""
        if self.grey.dtype.kind != "f":
            return self.grey
        low, high = self.histogram.edges[[0, -1]].tolist()
        return replace(self.grey, page=lambda z: self.grey[z].clip(low, high))

    @property
    def complete(self) -> bool:
        return self.grey.shape == self.whole_shape

    @property
    def counts(self) -> dict[str, int]:
        return {"void": self.regions.void_count}

    @property
    def void_fraction(self) -> float:
        _, material, void = self.regions.counts
        return void / max(material + void, 1)

    @cached_property
    def detectable_diameter_px(self) -> float | None:  # type: ignore[override]
        return detectable_diameter_px(self._labeller, self.grey, self.histogram)

    @cached_property
    def doubts(self) -> tuple[str, ...]:  # type: ignore[override]
        regions, said = self.regions, []
        if noise := noise_doubt(self.grey):
            said.append(noise)
        if cut := regions.cut_cavities:
            said.append(
                f"{counted(cut, 'cavity', 'cavities')} that the first or the last slice cuts "
                f"{'was' if cut == 1 else 'were'} taken for air"
            )
        if regions.material_at_sides:
            said.append("the part reaches the edge of the slices, where cavities are taken for air")
        if regions.void_count > (listed := len(regions.voxels)):
            said.append(f"only the largest {listed:,} of {regions.void_count:,} voids are measured")
        return tuple(said)


def segment(
    data: Any,
    method: str = "mrf",
    *,
    roi: Region | None = None,
    voxel_mm: float | Spacing | None = None,
    slab: int | None = None,
) -> Segmentation:
    """Segment an image (y, x) or a volume (z, y, x), in which material is the brighter.

    Args:
        data: An array, or anything that slices like one, such as an HDF5 dataset.
        method: One of METHODS. The default is a Markov random field whose means vary from place
            to place; docs/segmentation.md describes them all.
        roi: A slice for each axis.
        voxel_mm: The voxel's side, or its sides along (z, y, x), for results in mm.
        slab: The number of slices labelled at a time. It changes the memory needed, and never
            the result.

    Raises:
        InputError: The values or the options cannot be used.

    Example:
        >>> image = np.random.default_rng(0).normal(0, 0.02, (64, 64))
        >>> image[8:56, 8:56] += 1
        >>> image[20:26, 30:36] -= 1
        >>> [void["area_px2"] for void in segment(image).voids]
        [36.0]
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
        _labeller=labeller,
    )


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
