"""What a cone-beam scan cannot show of its part."""

import cv2
import numpy as np

from sinospect.arrays import Floats
from sinospect.tomography.cone import ConeBeam


def unseen(means: Floats, geometry: ConeBeam, used: range, air: bool) -> tuple[str, ...]:
    """Return the doubts, from clean mean projections (stretches, rows, columns).

    `air` says whether the views end in air at either side.
    """
    smooth = np.stack([cv2.blur(each, (3, 3)) for each in means])
    noise = float(np.median(np.abs(np.diff(smooth[0], 2))))
    span = float(np.quantile(smooth[:, ::2, ::2], 0.999))
    if span < 12 * noise or span <= 0:
        return ("the scan shows no part",)
    doubts = [_ends(smooth, geometry, used, span, noise)]
    across = np.abs(np.arange(geometry.columns) - geometry.center)
    shadow = smooth[:, used.start : used.stop].max(axis=0) > max(0.15 * span, 12 * noise)
    # The dark corners of a detector or a collimator do not count.
    widest = across[shadow.mean(axis=0) > 0.1].max(initial=0)
    radius = geometry.source_px * np.sin(np.arctan(widest / geometry.source_px))
    if radius > geometry.field_radius - 2 or not air:
        doubts.append("the part leaves the field of view at the side, so not all of it was seen")
    needed = np.pi + 2 * np.arctan(min(widest, geometry.reach) / geometry.source_px)
    if geometry.arc_rad < needed - np.deg2rad(2):
        doubts.append(
            f"the views cover {np.rad2deg(geometry.arc_rad):.0f}°, and a cone beam needs "
            f"{np.rad2deg(needed):.0f}° to see this part from every side"
        )
    return tuple(filter(None, doubts))


def _ends(means: Floats, geometry: ConeBeam, used: range, span: float, noise: float) -> str:
    """The part reaches what the cone leaves unseen if its shadow reaches the detector's edge."""
    whole = np.flatnonzero(geometry.seen_radius(np.arange(geometry.rows)) >= geometry.field_radius)
    first, last = whole[[0, -1]] if whole.size else (geometry.rows // 2,) * 2
    inner = slice(geometry.columns // 16, -(geometry.columns // 16))
    window = np.ones((1, max(5, geometry.columns // 16)), np.uint8)
    reached = []
    for row, wanted, name in (
        (0, used.start < first, f"top (above z = {first})"),
        (-1, used[-1] > last, f"bottom (below z = {last})"),
    ):
        lines = np.ascontiguousarray(means[:, row, inner])
        # An uneven beam is smooth and weak, but a part has an outline or is thick.
        outline = cv2.morphologyEx(lines, cv2.MORPH_GRADIENT, window).max()
        if wanted and (outline > 0.05 * span + 15 * noise or lines.max() > 0.3 * span + 15 * noise):
            reached.append(name)
    return (
        f"the part reaches the {' and the '.join(reached)}, where the cone does not see all of it"
        if reached
        else ""
    )
