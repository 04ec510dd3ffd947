"""Masks drawn with Matplotlib, for the editor and for `experiment=mist`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from sinospect.arrays import Floats, Mask
from sinospect.classical.grabcut.box import Box
from sinospect.classical.grey import to_bytes
from sinospect.report.canvas import GREEN, RED, YELLOW
from sinospect.report.charts import panels, to_png
from sinospect.report.study import Table


def show(axes: Axes, image: Floats) -> None:
    axes.imshow(to_bytes(image), cmap="gray", vmin=0, vmax=255)
    axes.set_axis_off()


def outline(axes: Axes, mask: Mask, colour: str) -> Any:
    """Draw a mask's border, and return the artist."""
    box = Box.around(mask)
    columns, rows = np.arange(box.x0 - 1, box.x1 + 1), np.arange(box.y0 - 1, box.y1 + 1)
    axes.set_autoscale_on(False)
    return axes.contour(columns, rows, np.pad(mask[box.window], 1), [0.5], colors=colour)


def frame(axes: Axes, box: Box) -> Any:
    corner = box.x0 - 0.5, box.y0 - 0.5
    return axes.add_patch(Rectangle(corner, *box.size, fill=False, edgecolor=YELLOW))


def gallery(
    cases: Sequence[tuple[Floats, Mask, Box]], masks: Mapping[str, Sequence[Mask]]
) -> bytes:
    """Draw a row for each (image, truth, box), and a column for each method."""
    figure = Figure(figsize=(1.5 * len(masks), 1.55 * len(cases)), layout="constrained")
    grid = figure.subplots(len(cases), len(masks), squeeze=False)
    for row, (image, truth, box) in enumerate(cases):
        for axes, (name, found) in zip(grid[row], masks.items(), strict=True):
            show(axes, image)
            outline(axes, truth, GREEN)
            outline(axes, found[row], RED)
            axes.set(xlim=(box.x0 - 0.5, box.x1 - 0.5), ylim=(box.y1 - 0.5, box.y0 - 0.5))
            axes.set_title("" if row else name, fontsize=9)
    return to_png(figure)


def sweep_plot(sweeps: Mapping[str, Table]) -> bytes:
    figure, every = panels(len(sweeps))
    for axes, (key, rows) in zip(every, sweeps.items(), strict=True):
        axes.plot([row[key] for row in rows], [row["dice"] for row in rows], "o-")
        axes.set(xlabel=key, ylabel="Dice", ylim=(0, 1))
    return to_png(figure)
