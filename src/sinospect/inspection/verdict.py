"""Whether a part passes the user's limits."""

import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import numpy as np

from sinospect.arrays import Ints, Mask
from sinospect.defects.display import figures, length
from sinospect.defects.measured import Measured
from sinospect.errors import InputError

NOT_PASSED = 4
"""The exit status of a command that gives any verdict but `pass`."""
_SIZES = ("max_diameter", "max_length", "min_depth", "min_size")
_MOST_NAMED = 8


@dataclass(frozen=True, repr=False)
class Verdict:
    """What `Limits` makes of a part.

    Attributes:
        reasons: Why it fails or is incomplete, or what a pass vouches for.
        failed: For each limit that is exceeded, the ids of the defects that exceed it.
        doubts: What could not be judged: the scan's doubts, and those that the limits add.
    """

    outcome: Literal["pass", "fail", "incomplete"]
    reasons: tuple[str, ...] = ()
    failed: dict[str, list[int]] = field(default_factory=dict)
    doubts: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.outcome}: {'; '.join(self.reasons)}" if self.reasons else self.outcome

    def __repr__(self) -> str:
        return f"Verdict({self})"

    @property
    def record(self) -> dict[str, Any]:
        """What `result.json` says of it."""
        return {
            "verdict": self.outcome,
            "reasons": self.reasons,
            "failed_defects": self.failed,
            "doubts": self.doubts,
        }


@dataclass(frozen=True, kw_only=True, repr=False)
class Limits:
    """What a part may hold, for the result of `detect` or of `segment`.

    A size is "2.5mm", "80um" or "12px". A bare number is in mm if the pixel size is known, and in
    px if not.

    Attributes:
        max_diameter: The greatest extent of a defect, which is the greatest distance within it.
        max_length: The same limit, by another name.
        max_count: The greatest number of defects.
        max_void_fraction: The voids' greatest share of the part, as "0.5%" or 0.005.
        min_depth: The least distance from a defect to the part's surface.
        min_size: A defect of less extent is not counted, except in the void fraction.

    Example:
        >>> Limits(max_diameter="2mm", max_void_fraction="0.5%")
        Limits(max_diameter='2mm', max_void_fraction='0.5%')
    """

    max_diameter: str | float | None = None
    max_length: str | float | None = None
    max_count: int | None = None
    max_void_fraction: str | float | None = None
    min_depth: str | float | None = None
    min_size: str | float | None = None

    def __post_init__(self) -> None:
        for name in _SIZES:
            self._px(name, 1.0)
        self._most_void()
        if self.max_count is not None and self.max_count < 0:
            raise InputError(f"--max-count is {self.max_count}; give 0 or more")
        if self.min_size is not None and not self:
            raise InputError("--min-size says which defects a limit counts; add a limit")

    def __bool__(self) -> bool:
        return bool(self.given.keys() - {"min_size"})

    def __repr__(self) -> str:
        return f"Limits({', '.join(f'{name}={value!r}' for name, value in self.given.items())})"

    @property
    def given(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: value for name, value in values.items() if value is not None}

    def judge(self, result: Measured) -> Verdict:
        """Return the verdict. A part with a doubt, or not all inspected, can fail but never pass.

        Raises:
            InputError: A limit is in mm, and the size of a px is not known.
        """
        measures = result.measures
        counts = measures.columns["extent_px"] >= (self._px("min_size", measures.px_mm) or 0)
        exceeded = list(self._exceeded(result, counts))
        doubts = (*result.doubts, *self._doubts(result, counts))
        if exceeded:
            reasons = tuple(reason + _named(ids) for _, reason, ids in exceeded)
            return Verdict(
                "fail", reasons, {name: ids.tolist() for name, _, ids in exceeded}, doubts
            )
        if doubts or not result.complete:
            left_out = ("some rows or slices were not inspected",) * (not result.complete)
            return Verdict("incomplete", (*left_out, *doubts), doubts=doubts)
        size, slices = (
            length(result.detectable_diameter_px or 0, measures.px_mm),
            len(result.slices),
        )
        where = (
            " in this slice" if slices == 1 else f" in these {slices} slices"
        ) * result.is_section
        return Verdict("pass", (f"a void of {size} or more across would have been found{where}",))

    def _exceeded(self, result: Measured, counts: Mask) -> Iterator[tuple[str, str, Ints]]:
        """Yield each limit that is exceeded, with the reason and the defects, worst first."""
        columns, px_mm = result.measures.columns, result.measures.px_mm
        ids, extents, depths = (columns[name][counts] for name in ("id", "extent_px", "depth_px"))
        for name, values, sign in (
            ("max_diameter", extents, 1),
            ("max_length", extents, 1),
            ("min_depth", depths, -1),
        ):
            limit = self._px(name, px_mm)
            if limit is not None and (beyond := sign * values > sign * limit).any():
                worst = np.argsort(-sign * values[beyond], kind="stable")
                shown = None if "px" in str(getattr(self, name)).lower() else px_mm
                found, bound = (length(px, shown) for px in (values[beyond][worst[0]], limit))
                side = "over" if sign > 0 else "under"
                yield name, f"a {name[4:]} of {found} is {side} {bound}", ids[beyond][worst]
        count = sum(result.counts.values()) if counts.all() else len(ids)
        if self.max_count is not None and count > self.max_count:
            yield "max_count", f"a count of {count} is over {self.max_count}", ids
        if result.void_fraction > (most := self._most_void()):
            found, bound = figures(100 * result.void_fraction), figures(100 * most)
            voids = columns["id"][columns["kind"] == "void"]
            yield "max_void_fraction", f"a void fraction of {found}% is over {bound}%", voids

    def _doubts(self, result: Measured, counts: Mask) -> Iterator[str]:
        """Yield why the scan cannot show that these limits are kept."""
        columns, px_mm = result.measures.columns, result.measures.px_mm
        detectable = result.detectable_diameter_px
        if detectable is None:
            yield "the size of the smallest void that would be found is not known"
        for name in ("max_diameter", "max_length", "min_size"):
            if detectable and (limit := self._px(name, px_mm)) is not None and limit < detectable:
                yield (
                    f"the limit {_option(name)} of {length(limit, px_mm)} is below the smallest "
                    f"void that would be found, which is {length(detectable, px_mm)} across"
                )
        cut = columns["id"][columns["location"] == "cut"]
        sized = self.given.keys() & set(_SIZES)
        if sized and len(cut) and not result.is_section:
            yield f"what the edge of the scan cuts{_named(cut)} may be larger than it seems"
        if self.min_depth is not None and np.isnan(columns["depth_px"][counts]).any():
            yield "the scan shows none of the part's surface, so depths are not known"

    def _px(self, name: str, px_mm: float | None) -> float | None:
        size = getattr(self, name)
        return None if size is None else size_px(size, px_mm, name)

    def _most_void(self) -> float:
        if self.max_void_fraction is None:
            return math.inf
        wanted = "a share; write for instance 0.5% or 0.005"
        value, unit = _quantity(self.max_void_fraction, ("%",), "max_void_fraction", wanted)
        if not unit and value >= 0.1:
            raise InputError(
                f"--max-void-fraction {value:g} could be a share or a percentage; "
                f"write it with %, such as {value:g}%"
            )
        return value / 100 if unit else value


def size_px(size: str | float, px_mm: float | None, name: str) -> float:
    """Return the size that was given for the option `name`, in px. See `Limits` for its forms."""
    wanted = "a size; write for instance 2.5mm or 12px"
    value, unit = _quantity(size, ("mm", "um", "μm", "px"), name, wanted)
    if unit == "px" or not (unit or px_mm):
        return value
    if not px_mm:
        raise InputError(f"{_option(name)} is in {unit}, so add --pixel-size or --voxel-size")
    return value / px_mm / (1 if unit in ("mm", "") else 1000)


def _option(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _quantity(given: object, units: tuple[str, ...], name: str, wanted: str) -> tuple[float, str]:
    """Return the number and its unit. A decimal comma is refused where it could mark thousands."""
    text = unicodedata.normalize("NFKC", str(given)).strip().lower()
    if not re.match(r"[1-9]\d{0,2},\d{3}(?!\d)", text):
        text = text.replace(",", ".")
    match = re.fullmatch(rf"(\d*\.?\d+(?:e[-+]?\d+)?)\s*({'|'.join(units)}|)", text)
    if not match or not math.isfinite(float(match[1])):
        raise InputError(f"{_option(name)} {given!r} is not {wanted}")
    return float(match[1]), match[2]


def _named(ids: Ints) -> str:
    if not len(ids):
        return ""
    more = f" and {len(ids) - _MOST_NAMED:,} more" * (len(ids) > _MOST_NAMED)
    return f" (defect{'s' * (len(ids) > 1)} {', '.join(map(str, ids[:_MOST_NAMED]))}{more})"
