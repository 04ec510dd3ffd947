"""What every porosity method returns."""

from dataclasses import dataclass, field

from sinospect.arrays import Floats
from sinospect.volumes.histogram import Histogram

Z_99 = 2.576


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """A porosity, its 99% interval, and the threshold that preserves it.

    A mixture also gives the counts that each of its `parts` puts in the `bins`. `levels` are
    the grey values of pure pore and pure material, where the method knows them.
    """

    porosity: float
    interval: tuple[float, float]
    threshold: float
    bins: Histogram = field(repr=False)
    parts: dict[str, Floats] = field(default_factory=dict, repr=False)
    parameters: dict[str, float] = field(default_factory=dict)
    levels: tuple[float, float] | None = None
    warning: str | None = None


def around(porosity: float, below: float, above: float) -> tuple[float, float]:
    return max(0.0, float(porosity - below)), min(1.0, float(porosity + above))


def by_threshold(histogram: Histogram, threshold: float) -> Estimate:
    """Count the voxels below a threshold. The interval holds the error of counting alone."""
    share = histogram.share_below(threshold)
    half = Z_99 * (share * (1 - share) / histogram.total) ** 0.5
    return Estimate(
        porosity=share,
        interval=around(share, half, half),
        threshold=threshold,
        bins=histogram.coarser(256, tail=1e-5),
    )
