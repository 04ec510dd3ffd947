"""A part's defects as a Matplotlib figure, for notebooks."""

import numpy as np
from matplotlib import pyplot
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from sinospect.arrays import Ints
from sinospect.defects.display import SIZE_COLOURS, size_range, unit_of
from sinospect.defects.measures import Measures
from sinospect.defects.xrays import Views, grey_range
from sinospect.volumes.volume import Volume


def plot_defects(measures: Measures, slices: Volume, title: str) -> Figure:
    """Draw the slice, or the views along z, y and x, with each defect's shadow in its colour."""
    voxels, (unit, scale) = measures.voxels, unit_of(measures.px_mm)
    views, shadows = _views_and_shadows(slices, voxels.labels())
    extents = measures.columns["extent_px"] * scale
    colours = LinearSegmentedColormap.from_list("size", SIZE_COLOURS)
    norm, by_id = LogNorm(*size_range(extents)), np.r_[np.nan, extents]
    ends = np.array([[-0.5] * 3, np.subtract(voxels.shape, 0.5)]) * (1, -1, 1) + voxels.corner
    limits = dict(zip("zyx", (ends * voxels.spacing * scale).T, strict=True))
    planes = [("x", "y"), ("x", "z"), ("y", "z")][: 3 if voxels.solid else 1]
    figure = pyplot.figure(figsize=(2.5 + 3.5 * len(planes), 4.6), layout="constrained")
    every = figure.subplots(1, len(planes), squeeze=False)[0]
    for axes, (across, down), view, ids in zip(every, planes, views.images, shadows, strict=False):
        (black, white), box = grey_range(view), (*limits[across], *limits[down][::-1])
        axes.imshow(view, "gray", vmin=black, vmax=white, extent=box)
        drawn = axes.imshow(by_id[ids], colours, norm, extent=box, interpolation="nearest")
        axes.set(xlabel=f"{across} ({unit})", ylabel=f"{down} ({unit})")
    ticks = LogLocator(subs=(1, 2, 3, 5))
    bar = figure.colorbar(drawn, ax=every, ticks=ticks, format="%g", label=f"extent ({unit})")
    bar.minorticks_off()
    figure.suptitle(title, fontsize="medium", wrap=True)
    pyplot.close(figure)  # a notebook shows the figure that is returned, and would show it twice
    return figure


def _views_and_shadows(slices: Volume, labels: Volume) -> tuple[Views, list[Ints]]:
    """In a shadow, a smaller defect lies over a larger one."""
    views, (depth, height, width) = Views(slices.shape), slices.shape
    sides = (height, width), (depth, width), (depth, height)
    shadows = [np.zeros(shape, labels.dtype) for shape in sides]
    for z in range(depth):
        if z in views.wanted:
            views.add(slices[z])
        np.maximum(shadows[0], ids := labels[z], out=shadows[0])
        shadows[1][z], shadows[2][z] = ids.max(axis=0), ids.max(axis=1)
    return views, shadows
