"""What the network is shown of a sinogram."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import laplace

from sinospect.arrays import Floats
from sinospect.errors import InputError
from sinospect.ranges import check_fields
from sinospect.tomography.backprojection import ramp_filter
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.geometry import Geometry, ParallelBeam
from sinospect.tomography.rebinning import fold

# The compression keeps a dense inclusion from drowning a faint one.
CHANNELS: dict[str, Callable[[Floats], Floats]] = {
    "sinogram": lambda scaled: scaled,
    "ramp": lambda scaled: np.arcsinh(600.0 * ramp_filter(scaled)),
    "laplacian": lambda scaled: np.arcsinh(200.0 * laplace(scaled)),
}


@dataclass(frozen=True, kw_only=True)
class Features:
    """The network's input channels: the sinogram, its ramp-filtered copy, and its Laplacian.

    Line integrals are divided by `scale`, or by each scan's own typical value if that is None.
    `views` is how many views the network reads from a detector of `columns` columns, and in
    proportion from a wider one; None means all of them. With `reads_projections`, each projection
    of a cone-beam scan takes the sinogram's place.
    """

    channels: tuple[str, ...] = ("sinogram", "ramp")
    scale: float | None = None
    views: int | None = None
    columns: int = 512
    reads_projections: bool = False

    @property
    def reads_slices(self) -> bool:
        """The one channel "slice" makes it a baseline that segments reconstructions."""
        return self.channels == ("slice",)

    def __post_init__(self) -> None:
        check_fields(self, scale=(1e-12, 1e12), views=(2, 8192), columns=(16, 8192))
        if not (self.reads_slices or (self.channels and set(self.channels) <= set(CHANNELS))):
            raise InputError(f"the channels are among {list(CHANNELS)}, not {list(self.channels)}")

    def check_beam(self, geometry: Geometry) -> None:
        if self.reads_projections and not isinstance(geometry, ConeBeam):
            raise InputError(
                "this model segments cone-beam projections, not sinograms; "
                "evaluate it with experiment=cone, or choose another model"
            )
        if isinstance(geometry, ConeBeam) and (self.reads_slices or not self.reads_projections):
            raise InputError("these are cone-beam projections; use experiment=cone for them")

    def choose_views(
        self, layers: Floats, geometry: ParallelBeam, times: int = 1
    ) -> tuple[Floats, ParallelBeam]:
        """Resample (..., views, columns) to the views that the network reads, or `times` as many.

        Each is the mean over half of the network's angular step; more would smear small defects.
        """
        if self.views is None:
            return fold(layers, geometry, geometry.views)
        views = self.views * max(1, round(2 * geometry.reach / self.columns))
        return fold(layers, geometry, views * times, 0.52 * geometry.arc_rad / views)

    def normalise(self, sinogram: Floats) -> Floats:
        return sinogram / np.float32(self.scale or _typical_value(sinogram))

    def of_slice(self, image: Floats) -> Floats:
        """Return the channel (1, rows, columns) of a reconstruction."""
        return image[None] * np.float32(100 / (self.scale or 1))

    def compute(self, sinogram: Floats) -> Floats:
        """Return (channels, views, columns) for views that `choose_views` gave."""
        scaled = self.normalise(sinogram)
        return np.stack([CHANNELS[channel](scaled) for channel in self.channels])


def _typical_value(sinogram: Floats) -> float:
    """The mean line integral, weighted by itself so that air does not count."""
    size = np.abs(sinogram[:, ::4]).astype(np.float64)
    return float((size**2).sum() / size.sum()) if size.any() else 1.0


def pad(layers: Floats, views: int, columns: int) -> Floats:
    """Extend (n, views, columns) to a size: traces run back on themselves, and the ends go on."""
    more_views, more_columns = views - layers.shape[1], columns - layers.shape[2]
    if more_views > 0:
        layers = np.pad(layers, ((0, 0), (0, more_views), (0, 0)), mode="symmetric")
    if more_columns > 0:
        layers = np.pad(layers, ((0, 0), (0, 0), (0, more_columns)), mode="edge")
    return layers
