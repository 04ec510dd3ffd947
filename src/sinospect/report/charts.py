"""Charts, drawn with Matplotlib."""

import io
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from sinospect.arrays import Floats, Ints
from sinospect.report.page import data_uri

PALETTE = ("#2b7bd6", "#ee7d22", "#2ca05a", "#d9443c", "#9467d9", "#b08a2e", "#d95fb0")
GREY = "#9aa4b580"


def panels(count: int, width: float = 5.2) -> tuple[Figure, list[Axes]]:
    """Return a figure with a row of `count` axes, each `width` inches wide."""
    figure = Figure(figsize=(width * count, 3.4), layout="constrained")
    axes = list(figure.subplots(1, count, squeeze=False)[0])
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
        each.grid(alpha=0.25)
    return figure, axes


def to_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    return buffer.getvalue()


@dataclass(frozen=True)
class Series:
    """`form` says how the points are drawn.

    "steps" and "bars" take the edges of bins as `x`. "area" fills the polygon through the points.
    "marks" are vertical lines at `x`, and need no `y`.
    """

    form: Literal["line", "dots", "steps", "bars", "area", "marks"]
    x: ArrayLike
    y: ArrayLike = ()
    label: str = ""
    colour: str | None = None

    def draw(self, axes: Axes, colour: str) -> None:
        x, y = np.asarray(self.x, float), np.asarray(self.y, float)
        if self.form in ("steps", "bars"):
            axes.stairs(y, x, fill=self.form == "bars", color=colour, label=self.label)
        elif self.form == "marks":
            upright = axes.get_xaxis_transform()
            axes.vlines(x, 0, 1, color=colour, linestyle="--", label=self.label, transform=upright)
        elif self.form == "area":
            axes.fill(x, y, color=colour, linewidth=0, label=self.label)
        else:
            axes.plot(x, y, "-" if self.form == "line" else "o", color=colour, label=self.label)


def chart(
    series: Sequence[Series], x_label: str, y_label: str, log: bool = False, top: float = np.inf
) -> Markup:
    """Return a <figure> of the series, drawn in order. `log` and `top` apply to the y axis."""
    figure, (axes,) = panels(1)
    drawn, colours = [each for each in series if np.size(each.x)], itertools.cycle(PALETTE)
    for each in drawn:
        each.draw(axes, each.colour or next(colours))
    axes.set(xlabel=x_label, ylabel=y_label, yscale="log" if log else "linear")
    axes.set_ylim(top=min(top, axes.get_ylim()[1]))
    if any(each.label for each in drawn):
        axes.legend(frameon=False, fontsize="small")
    html = Markup('<figure><img src="{}" alt="{} by {}"></figure>')
    return html.format(data_uri(to_png(figure), "image/png"), y_label, x_label)


def heat_map(values: Floats, low: float, high: float) -> Ints:
    """Return an RGB picture in the colours of `colour_bar`, which is grey where a value is NaN."""
    levels = np.nan_to_num((values - low) / (high - low or 1)).clip(0, 1) * 255
    picture = cv2.applyColorMap(levels.astype(np.uint8), cv2.COLORMAP_VIRIDIS)[..., ::-1].copy()
    picture[np.isnan(values)] = 128
    return picture


def colour_bar(low: float, high: float, unit: str) -> Markup:
    """Return the key of a `heat_map`, as one line of a caption."""
    stops = ", ".join(f"#{bytes(rgb).hex()}" for rgb in heat_map(np.arange(9.0)[None], 0, 8)[0])
    style = f"margin: 0 6px; padding: 0 60px; background: linear-gradient(90deg, {stops})"
    return Markup('{:.3g}<span style="{}"></span>{:.3g} {}').format(low, style, high, unit)
