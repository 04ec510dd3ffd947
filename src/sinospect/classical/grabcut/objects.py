"""Finding the objects of an image that comes with no box: MIST's marker, at the best radius."""

import cv2
import numpy as np
from scipy import ndimage

from sinospect.arrays import Floats, Mask
from sinospect.classical.grabcut.markers import regional_maxima, simplify

_SEARCH_PX = 256
MOST_OBJECTS = 12


def find_markers(grey: Floats, radius: int | None = None) -> tuple[list[Mask], float]:
    """Return a marker for each object, and the radius in px that gave them.

    Each radius is tried on the image and on its negative. A plateau scores by its size, times
    the step from it to its surroundings. One that lines the image's edge is background.
    """
    scale = min(1.0, _SEARCH_PX / np.sqrt(grey.size))
    shape = [max(8, round(side * scale)) for side in grey.shape[::-1]]
    small = cv2.resize(grey.astype(np.float32), shape, interpolation=cv2.INTER_AREA)
    small = cv2.GaussianBlur(small, (0, 0), 1)
    radii = [radius * scale] if radius else np.geomspace(2, max(2, min(shape) / 3), 9)
    trials = [
        (_plateaus(sign * small, size), size)
        for size in np.unique(np.ceil(radii).astype(int))[::-1]
        for sign in (1, -1)
    ]
    scored, size = max(trials, key=lambda trial: sum(score**2 for score, _ in trial[0]))
    kept = [mask for score, mask in scored if score > scored[0][0] / 3]
    whole = (cv2.resize(mask.astype(np.float32), grey.shape[::-1]) > 0.5 for mask in kept)
    return list(whole), float(size / scale)


def _plateaus(image: Floats, radius: int) -> list[tuple[float, Mask]]:
    """Return the best regional maxima, each widened halfway down to its surroundings."""
    simple = simplify(image, radius)
    labels, _ = ndimage.label(regional_maxima(simple), np.ones((3, 3)))
    rim = np.pad(np.zeros(np.subtract(image.shape, 2), bool), 1, constant_values=True)
    areas, scored, taken = np.bincount(labels.ravel())[1:], [], np.zeros_like(rim)
    for label in 1 + np.argsort(-areas)[:MOST_OBJECTS]:
        plateau = labels == label
        around = _ring(plateau, 7)
        if not around.any() or taken[plateau].any():
            continue
        level = (simple[plateau].max() + np.median(simple[around])) / 2
        pieces, _ = ndimage.label(simple >= level, np.ones((3, 3)))
        region = pieces == pieces[plateau].max()
        if region[rim].mean() < 0.15:
            step = np.median(image[_ring(~region, 3)]) - np.median(image[_ring(region, 3)])
            taken |= region
            scored.append((float(max(step, 0) * np.sqrt(region.sum())), region))
    return sorted(scored, key=lambda each: -each[0])


def _ring(mask: Mask, width: int) -> Mask:
    return ndimage.maximum_filter(mask, 2 * width + 1) & ~mask
