"""What the results of `detect` and `segment` have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup

from sinospect.defects.display import counted, figures, length, shown_columns
from sinospect.volumes.volume import Volume

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from sinospect.defects.measures import Measures

_ROWS_SHOWN = 20
_SLICES_IN_A_SECTION = 8


class Measured(ABC):
    """A part's defects, measured. `Limits` judges it, and a notebook shows it as a table.

    Attributes:
        doubts: Plain sentences on what could not be judged.
        detectable_diameter_px: The smallest empty void that would be found nine times in ten in
            the worst part of the object, or None if that is not known.
    """

    doubts: tuple[str, ...]
    detectable_diameter_px: float | None

    @property
    @abstractmethod
    def measures(self) -> "Measures":
        """The table of the defects, largest first."""

    @property
    @abstractmethod
    def slices(self) -> Volume:
        """The grey slices that the defects lie in."""

    @property
    @abstractmethod
    def complete(self) -> bool:
        """Whether all of the input was inspected."""

    @property
    def is_section(self) -> bool:
        """Whether there are so few slices that they stand for one, as a single sinogram does."""
        return len(self.slices) <= _SLICES_IN_A_SECTION

    @property
    def counts(self) -> dict[str, int]:
        """The number of defects of each kind."""
        voids = int(np.count_nonzero(self.measures.columns["kind"] == "void"))
        return {"void": voids, "inclusion": len(self.measures) - voids}

    @property
    def void_fraction(self) -> float:
        """The voids' share of the part's volume, or in a single slice of its area."""
        measures = self.measures
        voids = measures.sizes[measures.columns["kind"] == "void"].sum()
        return float(voids / max(measures.voxels.part_voxels.sum(), voids, 1))

    @property
    def defect_labels(self) -> Volume:
        """Each defect's `id` on the grid of `slices`, and 0 elsewhere. It is made as it is read."""
        return self.measures.voxels.labels()

    @property
    def totals(self) -> dict[str, Any]:
        """What `result.json` says of the part as a whole."""
        detectable = {"detectable_diameter_px": self.detectable_diameter_px}
        if self.measures.px_mm and self.detectable_diameter_px is not None:
            detectable["detectable_diameter_mm"] = self.detectable_diameter_px * self.measures.px_mm
        fraction = {"void_fraction": self.void_fraction}
        return self.measures.part | fraction | detectable | {"doubts": list(self.doubts)}

    @property
    def found(self) -> str:
        """The numbers of voids and of inclusions, in words."""
        counts = (counted(count, kind) for kind, count in self.counts.items() if count)
        return " and ".join(counts) or "no defects"

    @property
    def summary(self) -> str:
        """The greatest extent, the void fraction and the detectable size, in words."""
        measures, said = self.measures, []
        if len(measures):
            greatest = length(measures.columns["extent_px"].max(), measures.px_mm)
            said.append(f"greatest extent {greatest}")
        said.append(f"void fraction {figures(100 * self.void_fraction)}%")
        if self.detectable_diameter_px is not None:
            detectable = length(self.detectable_diameter_px, measures.px_mm)
            said.append(f"voids are detectable from {detectable} across")
        return "; ".join(said)

    def records(self) -> list[dict[str, Any]]:
        """Return a dictionary for each defect, so that `pandas.DataFrame` takes the list."""
        return self.measures.records()

    def plot(self) -> "Figure":
        """Draw the slice, or three views through the volume, with the defects coloured by size."""
        from sinospect.defects.plotting import plot_defects  # Matplotlib is slow to import

        return plot_defects(self.measures, self.slices, f"{self.found}; {self.summary}")

    def __repr__(self) -> str:
        doubts = f"; {counted(len(self.doubts), 'doubt')}" * bool(self.doubts)
        return f"{type(self).__name__}({self.found}; {self.summary}{doubts})"

    def _repr_html_(self) -> str:
        columns, count = shown_columns(self.measures), len(self.measures)
        lines = [f"{self.found}; {self.summary}", *(f"Doubt: {each}" for each in self.doubts)]
        lines += [f"These are the largest {_ROWS_SHOWN}."] * (count > _ROWS_SHOWN)
        cells = zip(*(column.texts(_ROWS_SHOWN) for column in columns), strict=True)
        rows = [
            _each("th", [column.heading for column in columns]),
            *(_each("td", c) for c in cells),
        ]
        return str(_each("p", lines) + _each("table", [_each("tr", rows)] * bool(count)))


def _each(tag: str, contents: Iterable[str]) -> Markup:
    return Markup().join(Markup("<{0}>{1}</{0}>").format(tag, each) for each in contents)
