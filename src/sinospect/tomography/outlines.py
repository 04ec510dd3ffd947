"""Between images on a grid and outlines in the slice plane."""

import math
from functools import cache

import cv2
import numpy as np
from contourpy import contour_generator

from sinospect.arrays import Floats, Mask
from sinospect.tomography.geometry import Grid

_SUBPIXEL_BITS = 4


def outlines_above_zero(field: Floats, grid: Grid, speck: float = 0.05) -> list[Floats]:
    """Return the outline (n, 2) of each region where `field` is positive, between pixel centres.

    An outline takes in the region's holes by a cut of no width, so its area leaves them out.
    A hole smaller than the share `speck` of its region is filled.
    """
    generator = contour_generator(z=field, fill_type="OuterOffset", corner_mask=False)
    outlines = []
    for points, offsets in zip(*generator.filled(0, np.inf), strict=True):
        outer, *holes = np.split(points, offsets[1:-1])
        kept = [hole for hole in holes if area(hole) > speck * area(outer)]
        tour = [outer, *(part for hole in kept for part in (hole, outer[:1]))]
        outlines.append(grid.to_points(np.concatenate(tour)))
    return outlines


def paint(image: np.ndarray, grid: Grid, outline: Floats, value: float = 1) -> None:
    """Set the pixels that an outline covers or touches to `value`."""
    fixed = np.rint(grid.to_pixels(outline) * 2**_SUBPIXEL_BITS).astype(np.int32)
    cv2.fillPoly(image, [fixed], (float(value),), shift=_SUBPIXEL_BITS)


def cover(grid: Grid, outline: Floats) -> Mask:
    """Return the pixels that an outline covers or touches."""
    image = np.zeros(grid.shape, dtype=np.uint8)
    paint(image, grid, outline)
    return image.view(bool)


def solidity(outline: Floats) -> float:
    """Return the share of its convex hull that an outline fills."""
    return area(outline) / max(area(cv2.convexHull(outline.astype(np.float32))), 1e-9)


def area(outline: Floats) -> float:
    return float(cv2.contourArea(outline.astype(np.float32)))


@cache
def disc(radius: int) -> np.ndarray:
    """Return a round structuring element."""
    span = np.arange(-radius, radius + 1) ** 2
    return (span + span[:, None] <= radius * (radius + 1)).astype(np.uint8)


def enclosed(region: Mask) -> Mask:
    """Return the pixels that a region surrounds."""
    reached = cv2.copyMakeBorder(region.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
    cv2.floodFill(reached, None, (0, 0), (1,))
    return reached[1:-1, 1:-1] == 0


def grown(region: Mask, radius: int) -> Mask:
    """Return the pixels within `radius` of a region."""
    return cv2.dilate(region.view(np.uint8), disc(radius)).view(bool)


def split_at_necks(region: Mask, neck: float = 0.8, least_radius: float = 2.5) -> list[Mask]:
    """Cut a region wherever it narrows to under `neck` of its width on both sides."""
    from skimage.segmentation import watershed  # slow to import, and seldom needed

    depth = cv2.distanceTransform(region.view(np.uint8), cv2.DIST_L2, 5)
    summits = np.argwhere((depth >= least_radius) & (depth == cv2.dilate(depth, disc(2))))
    markers, count = np.zeros(region.shape, np.int32), 0
    reached = np.zeros(region.shape, bool)
    for row, column in summits[np.argsort(-depth[*summits.T], kind="stable")].tolist():
        if not reached[row, column]:
            # The pixels' own steps make necks of up to a pixel.
            body = (depth > min(neck * depth[row, column], depth[row, column] - 1.2)).view(np.uint8)
            cv2.floodFill(body, None, (column, row), (2,), flags=8)
            if not reached[body == 2].any():
                markers[row, column] = count = count + 1
            reached |= body == 2
    if count < 2:
        return [region]
    numbers = watershed(-depth, markers, mask=region)
    return [numbers == number for number in range(1, count + 1)]


def shape_features(outline: Floats, unit: float = 1.0) -> dict[str, float]:
    """Return an outline's size and shape, as a scorer reads them. Lengths count in `unit` px."""
    points = (outline / unit).astype(np.float32)
    size, rim = area(points), cv2.arcLength(points, closed=True)
    short, long = sorted(cv2.minAreaRect(points)[1])
    return {
        "size": math.log(size + 0.3),
        "thickness": math.log(2 * size / (rim + 1e-3) + 0.1),
        "elongation": math.log((long + 0.5) / (short + 0.5)),
        "solidity": solidity(points),
    }
