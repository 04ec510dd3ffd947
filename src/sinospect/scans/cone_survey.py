"""One pass over a cone-beam scan, for the small summaries that its settings are found from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from tqdm import tqdm

from sinospect.arrays import Floats, Ints, Mask
from sinospect.errors import InputError
from sinospect.parallel.threads import thread_map
from sinospect.scans.cone_values import Logarithm
from sinospect.scans.projections import Projections

_BANDS, _MOST_BANDED_VIEWS, _GROUPS = 32, 720, 8
_THUMBNAIL = 16, 64
_VALUES_AT_ONCE, _MOST_VALUES_KEPT = 2**19, 2**26


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Survey:
    """Summaries of the projections' logarithms, which are line integrals but for the open beam.

    Attributes:
        thumbnails: Every view, much reduced.
        bands: The views `banded`, with their rows averaged into a few bands.
        means: The mean projection of each of a few stretches of the scan.
        usable: Whether each view holds values.
        logarithms: Every view, if the scan is small enough to keep.
        filled: How many pixels held no value.
    """

    thumbnails: Floats
    bands: Floats
    banded: Ints
    means: Floats
    usable: Mask
    logarithms: Floats | None
    filled: int

    @property
    def span(self) -> float:
        """The attenuation of the part's thick places."""
        some = self.thumbnails[self.usable]
        low, high = np.quantile(some[:: max(1, len(some) // 16)], [0.01, 0.998])
        return float(high - low)

    def clean_bands(self, drift: Floats, beam: Floats) -> tuple[Ints, Floats]:
        """Return the usable views that have bands, and those less the open beam."""
        kept = self.usable[self.banded]
        views, bands = self.banded[kept], self.bands[kept]
        bands -= cv2.resize(beam, bands.shape[:0:-1], interpolation=cv2.INTER_AREA)
        bands -= drift[views, None, None]
        return views, bands

    def stretch_means(self, levels: Floats) -> Floats:
        """Average a number for each view, as `means` averages the projections."""
        stretches = _stretches(len(levels))
        return (np.bincount(stretches, levels) / np.bincount(stretches)).astype(np.float32)


def scatter(values: Floats) -> float:
    """Return the standard deviation about 0 of most of the values. NaNs do not count."""
    known = values[np.isfinite(values)]
    return float(np.median(np.abs(known))) / 0.6745 if known.size else 0.0


def _stretches(views: int) -> Ints:
    return np.arange(views) * min(views, _GROUPS) // views


def map_views(
    function: Callable[[int, np.ndarray], Any],
    read: Callable[[Ints], np.ndarray],
    views: Ints,
    pixels: int,
    task: str | None,
) -> Iterator[Any]:
    """Yield `function(view, projection)` in order. `task` names a progress bar, if one is wanted.

    Only this thread reads.
    """
    step = max(1, _VALUES_AT_ONCE // pixels)
    blocks = (views[start : start + step] for start in range(0, len(views), step))
    done = thread_map(
        lambda pair: list(map(function, *pair)), ((block, read(block)) for block in blocks), most=8
    )
    results = (result for block in done for result in block)
    yield from tqdm(results, task, len(views), unit="view", delay=1, leave=False, disable=not task)


def survey(projections: Projections, logarithm: Logarithm, progress: bool) -> Survey:
    """Read every projection once."""
    views, rows, columns = projections.shape
    banded = np.arange(0, views, -(-views // _MOST_BANDED_VIEWS))
    small = min(rows, _THUMBNAIL[0]), min(columns, _THUMBNAIL[1])
    thumbnails = np.empty((views, *small), np.float32)
    bands = np.empty((len(banded), min(rows, _BANDS), columns), np.float32)
    sums = np.zeros((min(views, _GROUPS), rows, columns), np.float32)
    kept = (
        np.empty(projections.shape, np.float32)
        if views * rows * columns <= _MOST_VALUES_KEPT
        else None
    )
    missing = np.zeros(views, int)
    groups = _stretches(views)
    step = banded[1] if len(banded) > 1 else 1

    def summarise(view: int, frame: np.ndarray) -> Floats:
        image, missing[view] = logarithm(frame, slice(None))
        strips = cv2.resize(image, (columns, bands.shape[1]), interpolation=cv2.INTER_AREA)
        thumbnails[view] = cv2.resize(strips, small[::-1], interpolation=cv2.INTER_AREA)
        if view % step == 0:
            bands[view // step] = strips
        if kept is not None:
            kept[view] = image
        return image

    task = "reading" if progress else None
    images = map_views(summarise, projections.views, np.arange(views), rows * columns, task)
    for group, image in zip(groups, images, strict=True):
        sums[group] += image
    usable = missing < 0.9 * rows * columns
    if usable.mean() < 0.5:
        raise InputError(
            "most of the pixels are NaN, infinite or without counts; "
            "check how the scan was saved, and --values"
        )
    sums /= np.bincount(groups)[:, None, None]
    return Survey(
        thumbnails=thumbnails,
        bands=bands,
        banded=banded,
        means=sums,
        usable=usable & ~_strays(thumbnails),
        logarithms=kept,
        filled=int(missing[usable].sum()),
    )


def _strays(thumbnails: Floats) -> Mask:
    """Find lone views that show something else than their neighbours, such as an open beam."""
    flat = thumbnails.reshape(len(thumbnails), -1)
    strays = np.zeros(len(flat), bool)
    if len(flat) >= 32:
        steps, across = (np.std(flat[gap:] - flat[:-gap], axis=1) for gap in (1, 2))
        least = np.maximum(
            5 * np.maximum(across, np.median(steps)), 0.3 * np.median(flat.std(axis=1))
        )
        strays[1:-1] = np.minimum(steps[:-1], steps[1:]) > least
    return strays
