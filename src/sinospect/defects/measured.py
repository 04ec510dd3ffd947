"""What the results of `detect` and `segment` have in common."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from sinospect.volumes.volume import Volume

if TYPE_CHECKING:
    from sinospect.defects.measures import Measures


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

    def records(self) -> list[dict[str, Any]]:
        """Return a dictionary for each defect, so that `pandas.DataFrame` takes the list."""
        return self.measures.records()
