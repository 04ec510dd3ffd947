"""The result of `detect`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from sinospect.arrays import Floats, Mask
from sinospect.defects import Defect, Trace, union_mask
from sinospect.defects.measured import Measured
from sinospect.defects.measures import Measures
from sinospect.defects.region import Findings
from sinospect.defects.voxels import Voxels
from sinospect.inspection.footprints import footprint, projection_masks, trace_edges
from sinospect.scans.prepared import Prepared
from sinospect.tomography.cone import ConeBeam
from sinospect.volumes.volume import Volume

_SLICES_AT_ONCE = 16


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Inspection(Measured):
    """The defects of one scan, largest first, and what the scan could not show.

    A defect's `id` in tables and labels is its place in `defects`, counted from 1.

    Attributes:
        findings: What the detector found, with its regions in the order of `defects`.
        prepared: The scan, with its geometry.
        unread_rows: The detector rows that held no usable values.
    """

    findings: Findings
    prepared: Prepared
    doubts: tuple[str, ...]
    detectable_diameter_px: float | None
    unread_rows: tuple[int, ...]

    @classmethod
    def of(cls, findings: Findings, prepared: Prepared) -> Self:
        """Put the regions in order. They are measured when they are first asked for."""
        regions = sorted(findings.regions, key=lambda region: -region.size)
        unread = tuple(sorted({*prepared.unread_rows, *findings.unread_rows}))
        return cls(
            findings=replace(findings, regions=tuple(regions)),
            prepared=prepared,
            doubts=tuple(dict.fromkeys([*prepared.doubts, *findings.doubts])),
            detectable_diameter_px=findings.detectable_diameter_px,
            unread_rows=unread,
        )

    @cached_property
    def measures(self) -> Measures:
        scan, regions = self.prepared, self.findings.regions
        voxels = Voxels.of(
            regions,
            self.findings.part,
            solid=scan.count > 1,
            corner=(scan.used[0], scan.grid.top, scan.grid.left),
            voxel_mm=(scan.px_mm,) * 3 if scan.px_mm else None,
            field_px=self._field_px(),
        )
        return Measures.of(voxels, regions)

    def _field_px(self) -> Floats:
        geometry, rows = self.prepared.geometry, np.array(self.prepared.used)
        radius = (
            geometry.seen_radius(rows) if isinstance(geometry, ConeBeam) else geometry.reach + 0.5
        )
        return np.where(np.isin(rows, self.unread_rows), 0.0, radius)

    @cached_property
    def defects(self) -> tuple[Defect, ...]:
        """The defects, largest first. In a volume each is a `Body`."""
        return self.measures.defects()

    @cached_property
    def slices(self) -> Volume:
        """The reconstructed slices, as `reconstruct` gives them."""
        if self.findings.slices is not None:
            return self.findings.slices
        used = self.prepared.used

        @lru_cache(1)
        def slab(index: int) -> Floats:
            return self.prepared.slab(used[index * _SLICES_AT_ONCE :][:_SLICES_AT_ONCE])()

        return Volume(
            shape=(len(used), *self.prepared.grid.shape),
            dtype=np.dtype(np.float32),
            page=lambda z: slab(z // _SLICES_AT_ONCE)[z % _SLICES_AT_ONCE],
        )

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting that was used or estimated."""
        unread = {"unread_rows": list(self.unread_rows)}
        return self.prepared.settings | unread | self.findings.details

    @property
    def complete(self) -> bool:
        """Whether every row of the scan was inspected."""
        return self.prepared.complete and not self.unread_rows

    @cached_property
    def traces(self) -> tuple[Trace, ...]:
        """Each defect's trace on the input's own views and columns, whatever the row."""
        traces = []
        for defect, region in zip(self.defects, self.findings.regions, strict=True):
            outline = footprint(region, self.prepared.grid)
            lower, upper = trace_edges(outline, defect.z_px, self.prepared.geometry)
            traces.append(
                Trace(
                    kind=defect.kind, lower=lower, upper=upper, outline=outline, score=defect.score
                )
            )
        return tuple(traces)

    def instances(self) -> Iterator[Mask]:
        """Yield the mask (views, columns) of each defect's trace."""
        return (trace.mask(self.prepared.shape[-1]) for trace in self.traces)

    def mask(self) -> Mask:
        """Return the rays that cross any defect, in the shape of the input."""
        return np.stack(list(self.mask_pages())).reshape(self.prepared.shape)

    def mask_pages(self) -> Iterator[Mask]:
        """Yield the mask of a sinogram, or of one projection after another."""
        scan = self.prepared
        if scan.count > 1:
            return projection_masks(self.measures.voxels, scan.geometry, scan.count)
        mask = union_mask(self.traces, scan.geometry.shape)
        return iter(mask[None] if len(scan.shape) == 2 else mask[:, None])
