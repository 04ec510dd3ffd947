"""Whether a part passes the user's limits."""

import re
from dataclasses import dataclass, fields
from typing import Literal

from sinospect.errors import InputError
from sinospect.inspection.detect import Inspection


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["pass", "fail", "incomplete"]
    reasons: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.outcome}: {'; '.join(self.reasons)}" if self.reasons else self.outcome


@dataclass(frozen=True, kw_only=True)
class Limits:
    """A size is "2.5mm" or "12px". A bare number is in mm if the pixel size is known, else px.

    The diameter is that of the equal disc or ball. The length is the longest extent.
    """

    max_diameter: str | float | None = None
    max_length: str | float | None = None
    max_count: int | None = None

    def __post_init__(self) -> None:
        for limit in (self.max_diameter, self.max_length):
            _size(limit or 0)

    def __bool__(self) -> bool:
        return any(getattr(self, each.name) is not None for each in fields(self))

    def judge(self, inspection: Inspection) -> Verdict:
        """A scan with rows left out can fail, but never pass."""
        defects, px_mm, reasons = inspection.defects, inspection.settings["px_mm"], []
        sizes = {
            "diameter": [2 * defect.radius_px for defect in defects],
            "length": [max(d.length_px, getattr(d, "height_px", 0)) for d in defects],
        }
        for name, limit in (("diameter", self.max_diameter), ("length", self.max_length)):
            if limit is None:
                continue
            most, unit = _size(limit)
            unit = unit or ("mm" if px_mm else "px")
            if unit == "mm" and not px_mm:
                raise InputError(f"--max-{name} is in mm, so add --pixel-size")
            largest = max(sizes[name], default=0) * (px_mm if unit == "mm" else 1)
            if largest > most:
                reasons.append(f"a {name} of {largest:.3g} {unit} is over {most:g} {unit}")
        if self.max_count is not None and len(defects) > self.max_count:
            reasons.append(f"a count of {len(defects)} is over {self.max_count}")
        if reasons:
            return Verdict("fail", tuple(reasons))
        if not inspection.complete:
            return Verdict("incomplete", ("some rows were not inspected",))
        return Verdict("pass")


def _size(limit: str | float) -> tuple[float, str | None]:
    match = re.fullmatch(r"\s*(\d*\.?\d+(?:e-?\d+)?)\s*(mm|px)?\s*", str(limit))
    if not match:
        raise InputError(f"{limit!r} is not a size; write for instance 2.5mm or 12px")
    return float(match[1]), match[2]
