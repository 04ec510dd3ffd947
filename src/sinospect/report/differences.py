"""The pictures of an inspection against a reference: the residuals, and the batch's map."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np

from sinospect.arrays import Floats
from sinospect.classical.grey import to_bytes
from sinospect.inspection.reference.comparison import Comparison
from sinospect.inspection.reference.frames import blurred, scatter
from sinospect.report.page import encoded, picture

_VOID, _INCLUSION = (87, 107, 255), (240, 196, 53)
"""As blue, green and red. The template's key has the same colours."""
_MOST_PROJECTIONS, _MOST_LINES, _SIDE = 6, 256, 384
_MOST_MARKS = 5000


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Differences:
    """What a report keeps of one comparison. A scan that is not drawn has only its `marks`.

    Attributes:
        pictures: Each picture's address and caption.
        marks: For each defect, its column, row and slice on the reference, and its radius.
        part: The reference seen along the axis and, if it is a volume, from the side.
    """

    pictures: list[tuple[str, str]]
    marks: Floats
    kinds: list[str]
    part: list[dict[str, Any]]

    @classmethod
    def of(cls, found: Comparison, room: float) -> Self:
        """`room` is the scan's share of the report, and with 0 it is not drawn."""
        places, columns = found.reference_places, found.measures.columns
        pixels = found.material.grid.to_pixels(places[:, :2])
        slices = places[:, 2] - found.prepared.used[0]
        return cls(
            pictures=_pictures(found, room) if room else [],
            marks=np.column_stack([pixels, slices, columns["radius_px"]]),
            kinds=columns["kind"].tolist(),
            part=_part(found) if room else [],
        )


def _pictures(found: Comparison, room: float) -> list[tuple[str, str]]:
    residual, degrees = found.residual, np.rad2deg(found.prepared.geometry.angles_rad)
    order, rows = np.argsort(degrees, kind="stable"), residual.values.shape[1]
    most = _MOST_LINES if found.is_section else max(2, round(_MOST_PROJECTIONS * room))
    views = order[np.unique(np.linspace(0, len(order), most, endpoint=False).astype(int))]
    some = (views, slice(rows // 2, rows // 2 + 1)) if found.is_section else views
    scores = blurred(residual.values[some] / np.sqrt(residual.variance[some]), 1.5)
    scores /= max(scatter(scores[..., ::3]), 0.4 if found.is_section else 0.18)
    grey = residual.predicted[some] + residual.values[some]
    if not found.is_section:
        return [
            (_marked(image, score, min(1, _SIDE / max(grey.shape[1:]))), f"{degrees[view]:.4g}°")
            for view, image, score in zip(views, grey, scores, strict=True)
        ]
    tall = -(-160 // len(views))
    image, score = (each[:, 0].repeat(tall, axis=0) for each in (grey, scores))
    caption = f"{len(views)} views down, from {degrees[views[0]]:.4g}° to {degrees[views[-1]]:.4g}°"
    return [(_marked(image, score, min(1, 1024 / grey.shape[2])), caption)]


def _marked(grey: Floats, scores: Floats, zoom: float) -> str:
    """Tint the rays that stand 3 to 5 standard deviations or more from the reference's."""
    cover = ((np.abs(scores) - 3) / 2).clip(0, 0.9)[..., None]
    colours = np.where(scores[..., None] < 0, _VOID, _INCLUSION)
    image = (0.75 * to_bytes(grey)[..., None] * (1 - cover) + colours * cover).astype(np.uint8)
    small = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    return encoded(small, ".jpg", cv2.IMWRITE_JPEG_QUALITY, 85)


def _part(found: Comparison) -> list[dict[str, Any]]:
    slices = found.material.slices
    sides = [("along the axis", slices[:: -(-len(slices) // 32)].mean(axis=0), 1)]
    if not found.is_section:
        sides.append(("from the side", slices[:, :: -(-slices.shape[1] // 64)].mean(axis=1), 2))
    return [
        {"name": name, "picture": picture(image, quality=75), "shape": image.shape, "down": down}
        for name, image, down in sides
    ]


def batch_map(scans: Sequence[tuple[str, Differences]]) -> list[dict[str, Any]]:
    """Return each view of the reference, with a mark for the largest defects of the named scans."""
    marks = [
        (name, kind, mark)
        for name, each in scans
        for kind, mark in zip(each.kinds, each.marks.round(1).tolist(), strict=True)
    ]
    marks = sorted(marks, key=lambda each: -each[2][3])[:_MOST_MARKS]
    return [
        side | {"marks": [(name, kind, at[0], at[side["down"]], at[3]) for name, kind, at in marks]}
        for side in next((each.part for _, each in scans if each.part), [])
    ]
