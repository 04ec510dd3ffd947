"""Measures as people read them: in mm where the size is known, and to a sensible precision."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from sinospect.defects.measures import Measures

SIZE_COLOURS = ("#38b6ff", "#2fd6a3", "#e8e04a", "#ff9a2e", "#ff3b4e")
"""From the least extent to the greatest, on a logarithmic scale. Each shows on grey."""


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def figures(value: float, digits: int = 3) -> str:
    """Return a number to so many significant figures, and never with an exponent."""
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def length(px: float, px_mm: float | None) -> str:
    return f"{figures(px * px_mm)} mm" if px_mm else f"{figures(px)} px"


def unit_of(px_mm: float | None) -> tuple[str, float]:
    """Return the unit for tables and pictures, and the size of a px in it."""
    if not px_mm:
        return "px", 1.0
    return ("µm", 1000 * px_mm) if px_mm < 0.01 else ("mm", px_mm)


def size_range(extents: np.ndarray) -> tuple[float, float]:
    """Return the extents at the two ends of SIZE_COLOURS."""
    least = float(extents.min()) if len(extents) else 1.0
    return least, float(extents.max(initial=2 * least))


@dataclass(frozen=True, eq=False)
class Column:
    """A column of a table on display. Words have no `decimals`."""

    name: str
    values: np.ndarray
    decimals: int | None = None
    unit: str = ""

    @property
    def heading(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    def rounded(self, most: int) -> list[Any]:
        """Return the first `most` values, with None for those that are not known."""
        if self.decimals is None or self.values.dtype.kind != "f":
            return list(self.values[:most].tolist())
        values = self.values[:most].round(self.decimals) + 0.0
        return [value if math.isfinite(value) else None for value in values.tolist()]

    def texts(self, most: int) -> list[str]:
        form = "" if self.decimals is None else f".{self.decimals}f"
        return ["–" if value is None else format(value, form) for value in self.rounded(most)]


def shown_columns(measures: "Measures") -> list[Column]:
    """Return the columns that a part is judged by. Sizes are given to about a tenth of a px."""
    columns, solid = measures.columns, measures.voxels.solid
    unit, scale = unit_of(measures.px_mm)

    def sized(name: str, power: int = 1) -> Column:
        ending = f"_{'mm' if measures.px_mm else 'px'}{power if power > 1 else ''}"
        values = columns[name + ending] * (1000**power if unit == "µm" else 1)
        decimals = max(0, -round(math.log10(scale**power / (10 if power == 1 else 2))))
        return Column(name, values, decimals, unit + ("", "²", "³")[power - 1])

    shown = [
        Column("id", columns["id"], 0),
        *(Column(name, columns[name]) for name in ("kind", "shape", "location")),
        *map(sized, ("extent", "diameter")),
        sized("volume", 3) if solid else sized("area", 2),
        *map(sized, ("depth", "gap", *"xyz"[: 2 + solid])),
        Column("sphericity", columns["sphericity"], 2),
    ]
    if solid:
        shown.append(Column("tilt", np.rad2deg(np.arccos(columns["normal_z"].clip(0, 1))), 0, "°"))
    else:
        turned = np.where(columns["shape"] == "round", np.nan, columns["orientation_deg"])
        shown.append(Column("angle", turned, 0, "°"))
    if "score" in columns:
        contrast = columns["contrast"] / (measures.px_mm or 1)
        typical = np.median(abs(contrast[np.isfinite(contrast)]).tolist() or [1]) or 1
        decimals = max(0, 2 - math.floor(math.log10(typical)))
        shown.append(Column("contrast", contrast, decimals, "1/mm" if measures.px_mm else "1/px"))
        shown.append(Column("score", columns["score"], 2))
    return shown
