"""The porosity of a reconstructed slice or volume, from its histogram."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from sinospect.arrays import Floats
from sinospect.classical import global_thresholds as thresholds
from sinospect.classical.noise import noise_doubt
from sinospect.classical.porosity import local_porosity
from sinospect.classical.porosity.beta_mixture import fit_beta_mixture
from sinospect.classical.porosity.closed_pores import closed_porosity
from sinospect.classical.porosity.envelope import LAYER, Envelope
from sinospect.classical.porosity.estimate import Z_99, Estimate, around, by_threshold
from sinospect.classical.porosity.flatten import flattened
from sinospect.classical.porosity.levelling import fit_levelled, held, levelled
from sinospect.classical.porosity.materials import Materials
from sinospect.classical.porosity.partial_volume import fit_partial_volume
from sinospect.classical.shading import Sample, Shading, split_phases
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


_LEAST_DENSER = 0.0005
_LEAST_CAVITY = 0.01


@dataclass(frozen=True)
class _Grey:
    """A volume, the same with its missing voxels filled in, its histogram, and any levelling."""

    volume: Volume
    complete: Volume
    histogram: Histogram
    levels: Materials | None = None

    @classmethod
    def of(cls, volume: Volume, levels: Materials | None = None) -> "_Grey":
        histogram = histogram_of(volume)
        has_gaps = histogram.total < volume.size
        complete = filled(volume, *thresholds.peaks(histogram)) if has_gaps else volume
        return cls(volume, complete, histogram, levels)

    @cached_property
    def sample(self) -> Sample:
        return Sample.of(self.complete, self.histogram)

    def levelled(self, materials: Materials) -> "_Grey":
        phases = split_phases(self.sample)
        edge_px = phases.edge_px if phases else 1.5
        volume = levelled(self.volume, self.complete, self.histogram, materials, edge_px)
        return _Grey.of(held(volume), materials)


@dataclass(frozen=True, kw_only=True, repr=False)
class Porosity(Estimate):
    """An estimate within the `envelope` of the sample in `measured`, the region of interest.

    The threshold applies to `grey`. That is `measured` without its cupping if `flattened`, and
    with every solid at one level if `levelled`. The closed porosity, the map and the curve read
    the volume once more, when they are first asked for.
    """

    method: str
    flattened: bool
    levelled: bool
    envelope: Envelope
    grey: Volume
    measured: Volume

    def __repr__(self) -> str:
        low, high = self.interval
        doubted = ", with doubts" * bool(self.doubts)
        return f"Porosity({self.porosity:.2%}, 99% interval {low:.2%} to {high:.2%}{doubted})"

    @property
    def doubts(self) -> tuple[str, ...]:
        """Plain sentences on what makes the figure uncertain."""
        return (self.warning,) if self.warning else ()

    @cached_property
    def closed_porosity(self) -> float:
        """The part of `porosity` that is in pores with no way out, unlike a bore."""
        threshold = sum(self.levels) / 2 if self.levels else self.threshold
        return closed_porosity(self.grey, self.envelope, threshold, self.porosity)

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
        return local_porosity.representative_side(self.size_curve, self.porosity)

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
    if estimate.levels and deviation and envelope.alone:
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
    piece: int | None = None,
    mask: Any = None,
) -> Porosity:
    """Measure the porosity of a reconstructed slice or volume whose pores are its darkest phase.

    Air round the sample is left out, and any denser materials count as solid.

    Args:
        data: An image (y, x) or a volume (z, y, x), in any units of grey. It is read in slabs.
        method: "partial-volume" fits pore, material and the voxels that are part of each.
            "beta" is the mixture of two beta densities of "Determination of bone porosity based
            on histograms of 3D μCT images". "minimum" and "otsu" are thresholds.
        roi: A slice for each axis, to measure only that region.
        voxel_mm: The voxel's side, or its (z, y, x), which the results carry.
        whole: Whether all of the region is sample, as in a crop.
        piece: Which of several separate pieces to measure, from 1, as the refusal lists them.
        mask: Not 0 in the sample, pores included, and clear of its blurred surface. It has the
            shape of `data`, or of one slice.

    Returns:
        The porosity as a fraction, with its 99% interval, its closed part and any doubts.

    Raises:
        InputError: It holds several pieces or a holder, and neither `piece` nor `mask` is given.

    Example:
        >>> import numpy as np
        >>> solid = np.ones((20, 40, 40))
        >>> solid[5:15, 10:30, 10:26] = 0
        >>> round(porosity(solid, whole=True).porosity, 3)
        0.1
    """
    if method not in METHODS:
        raise InputError(f"{method!r} is not a method; choose one of {', '.join(METHODS)}")
    if whole + (piece is not None) + (mask is not None) > 1:
        raise InputError("--whole, --piece and --mask each say what the sample is; give only one")
    stored = Volume.of(data)
    grey = _Grey.of(measured := measured_part(stored, roi, voxel_mm))
    fitted = method == "partial-volume"
    materials = Materials.of(grey.complete, grey.histogram)
    several = materials is not None and materials.denser > _LEAST_DENSER
    solid = grey.levelled(materials) if materials and several else grey
    if mask is not None:
        envelope = Envelope.within(_mask_volume(mask, stored).crop(roi))
    elif whole:
        envelope = Envelope.whole(measured)
    else:
        envelope = Envelope.find(solid.complete, solid.sample, piece)
    flat = None
    if fitted and not several:
        if (flat := flattened(grey.volume, Shading.of(grey.sample))) is not None:
            solid = _Grey.of(flat)
            materials = Materials.of(solid.complete, solid.histogram)
        if materials and materials.uneven:
            solid = solid.levelled(materials)
    used = solid if fitted else grey
    estimate = _estimate(method, used, envelope)
    found = {each.name: getattr(estimate, each.name) for each in fields(estimate)}
    result = Porosity(
        **found,
        method=method,
        flattened=flat is not None,
        levelled=used.levels is not None,
        envelope=envelope,
        grey=used.volume,
        measured=measured,
    )
    noise = noise_doubt(stored.crop(roi))
    return replace(result, warning=noise, interval=(0.0, 1.0)) if noise else _with_cavities(result)


def _mask_volume(mask: Any, data: Volume) -> Volume:
    marks = Volume.of(mask)
    if marks.shape[1:] != data.shape[1:] or len(marks) not in (1, len(data)):
        raise InputError(
            f"the mask has the shape {marks.shape}, and the volume {data.shape}; "
            "give a mask of the volume's shape, or of one slice"
        )
    return replace(marks, shape=data.shape, page=lambda z: marks[z % len(marks)])


def _estimate(method: str, grey: _Grey, envelope: Envelope) -> Estimate:
    histogram = envelope.histogram(grey.volume, grey.histogram)
    if np.count_nonzero(histogram.counts) < 2:  # a drawing of a solid
        estimate = by_threshold(histogram, histogram.quantile(0.5) - histogram.width)
    elif grey.levels:
        estimate = fit_levelled(histogram, envelope.air, grey.levels)
    else:
        estimate = METHODS[method](histogram, envelope.air)
    if envelope.air is None:
        return estimate
    return _with_the_rim(estimate, envelope, grey.volume, histogram)


def _with_cavities(result: Porosity) -> Porosity:
    """Doubt a figure of which much is a bore, or the gap to a holder that the sample touches."""
    if result.envelope.air is None or result.porosity < _LEAST_CAVITY:
        return result
    if all(  # cubes in the middle of the sample are like the whole
        abs(row["mean"] - result.porosity) < max(result.porosity / 4, row["deviation"])
        for row in result.size_curve[-1:]
    ):
        return result
    closed = result.closed_porosity
    if result.porosity - closed < max(_LEAST_CAVITY, result.porosity / 3):
        return result
    said = (
        f"Closed pores are only {closed:.2%}. The rest is in a few cavities that are open to the "
        "outside, such as bores or the gap to a holder; leave those out with --mask."
    )
    warning = " ".join(filter(None, [result.warning, said]))
    low = max(0.0, closed + result.interval[0] - result.porosity)
    return replace(result, warning=warning, interval=(low, result.interval[1]))
