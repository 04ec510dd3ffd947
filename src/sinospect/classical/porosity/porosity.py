"""The porosity of a reconstructed slice or volume, from its histogram."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from sinospect.arrays import Floats
from sinospect.classical import thresholds
from sinospect.classical.porosity import local_porosity
from sinospect.classical.porosity.beta_mixture import fit_beta_mixture
from sinospect.classical.porosity.envelope import LAYER, Envelope
from sinospect.classical.porosity.estimate import Z_99, Estimate, around, by_threshold
from sinospect.classical.porosity.flatten import flattened
from sinospect.classical.porosity.partial_volume import fit_partial_volume
from sinospect.classical.shading import Sample, Shading
from sinospect.errors import InputError
from sinospect.volumes.histogram import Histogram, histogram_of
from sinospect.volumes.missing import filled, measured_part
from sinospect.volumes.volume import Region, Spacing, Volume

# Each takes the sample's histogram, and the grey value of the air round it, if there is any.
METHODS: dict[str, Callable[[Histogram, float | None], Estimate]] = {
    "partial-volume": fit_partial_volume,
    "beta": lambda histogram, _: fit_beta_mixture(histogram),
    "minimum": lambda histogram, _: by_threshold(histogram, thresholds.valley(histogram)),
    "otsu": lambda histogram, _: by_threshold(histogram, thresholds.otsu(histogram)),
}


@dataclass(frozen=True, kw_only=True)
class Porosity(Estimate):
    """An estimate within the `envelope` of the sample in `grey`, the region of interest.

    If `flattened`, cupping has been taken out of `grey`, to which the threshold applies.
    The map and the curve read the volume once more, when they are first asked for.
    """

    method: str
    flattened: bool
    envelope: Envelope = field(repr=False)
    grey: Volume = field(repr=False)

    @cached_property
    def _cell_shares(self) -> Floats:
        share_of = partial(
            local_porosity.pore_share, self.levels, self.threshold, missing=self.porosity
        )
        return self.envelope.grid.means(share_of, self.grey)

    @property
    def window_px(self) -> int:
        """The side of the cubes in `local`: an odd number of cells, near an eighth of the width."""
        return self.envelope.grid.side * (max(self.envelope.zones.shape[1:]) // 16 * 2 + 1)

    @cached_property
    def local(self) -> Floats:
        """The porosity round each cell of `envelope.grid`, and NaN outside the sample."""
        side = self.window_px // self.envelope.grid.side
        return local_porosity.local_map(self._cell_shares, self.envelope.zones >= LAYER, side)

    @cached_property
    def size_curve(self) -> list[dict[str, float]]:
        """The mean and the deviation of the porosity of cubes, by their side."""
        inside = self.envelope.zones >= LAYER
        return local_porosity.size_curve(self._cell_shares, inside, self.envelope.grid.side)

    @property
    def representative_side_px(self) -> float | None:
        return local_porosity.representative_side(self.size_curve)

    @property
    def binary(self) -> Volume:
        """uint8, read slice by slice: 1 for material in the envelope, and 0 elsewhere."""
        grid, zones = self.envelope.grid, self.envelope.zones

        def page(z: int) -> np.ndarray:
            return (self.grey[z] > self.threshold) & grid.spread(zones[z // grid.side] > 0)

        return replace(self.grey, dtype=np.dtype(np.uint8), page=page)


def _with_the_rim(
    estimate: Estimate, envelope: Envelope, volume: Volume, histogram: Histogram
) -> Estimate:
    """Allow for the rim that the histogram left out; with known levels, by weighing it too."""
    share, (low, high) = estimate.porosity, estimate.interval
    deviation = envelope.deviation(share)
    if estimate.levels and deviation:
        share_of = partial(local_porosity.pore_share, estimate.levels, estimate.threshold)
        air_share = float(share_of(np.array([envelope.air]))[0])
        weighed, error = envelope.weigh(envelope.grid.means(share_of, volume), air_share)
        trust = deviation**2 / (deviation**2 + error**2)
        share = float(np.clip(share + trust * (weighed - share), 0, 1))
        sag, doubt = envelope.sag(share)
        share, deviation = share + sag, float(np.hypot(deviation * (1 - trust) ** 0.5, doubt))
    halves = np.hypot([estimate.porosity - low, high - estimate.porosity], Z_99 * deviation)
    threshold = histogram.quantile(share) if estimate.levels else estimate.threshold
    return replace(estimate, porosity=share, interval=around(share, *halves), threshold=threshold)


def porosity(
    data: Any,
    method: str = "partial-volume",
    *,
    roi: Region | None = None,
    voxel_mm: float | Spacing | None = None,
    whole: bool = False,
) -> Porosity:
    """Measure the porosity of an image (y, x) or a volume (z, y, x) with darker pores.

    `method` is one of METHODS. `roi` holds a slice for each axis. Air round the sample is left
    out, unless `whole` says that all of the region is sample.
    """
    if method not in METHODS:
        raise InputError(f"{method!r} is not a method; choose one of {', '.join(METHODS)}")
    volume = measured_part(Volume.of(data), roi, voxel_mm)
    everything = histogram_of(volume)
    complete = volume
    if everything.total < volume.size:
        complete = filled(volume, *thresholds.peaks(everything))
    sample = Sample.of(complete, everything)
    envelope = Envelope.whole(volume) if whole else Envelope.find(complete, sample)
    flat = flattened(volume, Shading.of(sample)) if method == "partial-volume" else None
    if flat is not None:
        volume, everything = flat, histogram_of(flat)
    histogram = envelope.histogram(volume, everything)
    if np.count_nonzero(histogram.counts) > 1:
        estimate = METHODS[method](histogram, envelope.air)
    else:  # a drawing of a solid
        estimate = by_threshold(histogram, histogram.quantile(0.5) - histogram.width)
    if envelope.air is not None:
        estimate = _with_the_rim(estimate, envelope, volume, histogram)
    found = {each.name: getattr(estimate, each.name) for each in fields(estimate)}
    return Porosity(
        **found, method=method, flattened=flat is not None, envelope=envelope, grey=volume
    )
