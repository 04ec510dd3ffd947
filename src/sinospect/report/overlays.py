"""Slices with their labels drawn on them, for the reports of `segment` and `porosity`."""

from collections.abc import Callable

from sinospect.arrays import Floats, Ints
from sinospect.report.canvas import Canvas, overlay
from sinospect.report.page import COLOURS
from sinospect.volumes.histogram import Histogram
from sinospect.volumes.regions import AIR, VOID


def label_overlay(grey: Floats, limits: tuple[float, float], labels: Ints) -> Canvas:
    return overlay(grey, limits, {COLOURS[1]: labels == AIR, COLOURS[0]: labels == VOID})


def grey_limits(histogram: Histogram) -> tuple[float, float]:
    return histogram.quantile(0.002), histogram.quantile(0.998)


def slice_pictures(depths: list[int], first: int, draw: Callable[[int], Canvas]) -> dict[str, str]:
    return {f"Slice {first + z}": draw(z).uri for z in sorted(set(depths))}
