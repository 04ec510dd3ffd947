"""`reconstruct`: the FBP or FDK slices of a scan, in the coordinates that `detect` uses."""

import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sinospect.arrays import Floats
from sinospect.parallel.spreading import spread
from sinospect.parallel.threads import thread_count
from sinospect.scans.cone_scan import ConeScan
from sinospect.scans.opening import prepare_scan
from sinospect.scans.options import ScanOptions
from sinospect.scans.prepared import Prepared
from sinospect.tomography.fdk import SLAB
from sinospect.tomography.lanes import LANES
from sinospect.volumes.volume import Volume

_MOST_VOXELS_IN_SLAB, _MOST_VALUES_AT_ONCE = 2**26, 2**23


@dataclass(frozen=True, eq=False, repr=False)
class Reconstruction:
    """A scan's slices, which are computed when they are read."""

    scan: Prepared

    def __repr__(self) -> str:
        return f"Reconstruction({self.slices.shape} from {self.scan.geometry})"

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting that was used or estimated."""
        return self.scan.settings

    @property
    def doubts(self) -> tuple[str, ...]:
        """Plain sentences on what the slices cannot show."""
        return self.scan.doubts

    @cached_property
    def slices(self) -> Volume:
        """(z, y, x) in attenuation per px, with the axis in the middle of each slice.

        `np.asarray(slices)` computes them all.
        """
        scan, slabs = self.scan, self._slabs
        slab = lru_cache(maxsize=1)(lambda number: scan.slab(slabs[number])())
        return Volume(
            shape=(len(scan.used), *scan.grid.shape),
            dtype=np.dtype(np.float32),
            page=lambda z: slab(z // len(slabs[0]))[z % len(slabs[0])],
            voxel_mm=(scan.px_mm,) * 3 if scan.px_mm else None,
        )

    def pages(self) -> Iterator[Floats]:
        """Yield every slice in turn, computed on all the cores or, within `cluster`, on those."""
        scan, slabs = self.scan, self._slabs
        most = max(2, _MOST_VALUES_AT_ONCE // math.prod(scan.geometry.shape))
        if isinstance(scan, ConeScan):
            # One slab at a time has every core to itself, which suits few slabs or large ones.
            small = len(slabs[0]) * math.prod(scan.grid.shape) <= _MOST_VALUES_AT_ONCE
            most = thread_count() if small and len(slabs) >= 2 * thread_count() else 1
        for slab in spread(operator.call, map(scan.slab, slabs), most):
            yield from slab

    @cached_property
    def _slabs(self) -> list[range]:
        used, grid, depth = self.scan.used, self.scan.grid, 1
        if isinstance(self.scan, ConeScan):
            fitting = _MOST_VOXELS_IN_SLAB // (grid.rows * grid.columns) // LANES * LANES
            depth = min(max(fitting, LANES), SLAB)
        return [used[start : start + depth] for start in range(0, len(used), depth)]


def reconstruct(
    scan: Any, angles: ArrayLike, *, progress: bool = False, **options: Any
) -> Reconstruction:
    """Reconstruct a scan as `detect` does: by FBP, or by FDK for a cone beam.

    A slice has a pixel for each detector column, or more if the axis is far off the middle.

    Args:
        scan: A sinogram (views, columns) or projections (views, rows, columns), as counts or as
            line integrals. Anything that slices like an array will do.
        angles: The angle of each view, in degrees.
        progress: Whether to show a progress bar while a large cone-beam scan is read.
        options: How the scan was taken: the fields of `ScanOptions`, such as `center`, `flats`,
            `pixel_size_mm` and `source_axis_mm`.

    Raises:
        InputError: The input cannot be used, or the data disagree with the settings.

    Example:
        >>> import numpy as np, sinospect
        >>> angles, y, x = np.arange(180.0), *np.ogrid[-63.5:64, -63.5:64]
        >>> geometry = sinospect.ParallelBeam.from_degrees(angles, 128)
        >>> sinogram = sinospect.project(0.02 * (np.hypot(x - 9, y) < 40), geometry)
        >>> round(float(sinospect.reconstruct(sinogram, angles).slices[0][64, 64]), 3)
        0.02
    """
    return Reconstruction(prepare_scan(scan, angles, ScanOptions(**options), progress=progress))
