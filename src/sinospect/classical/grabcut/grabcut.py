"""GrabCut with automatic markers. MIST (arXiv 1606.01453) is the method "mist"."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from sinospect.arrays import Floats, Ints, Mask
from sinospect.classical.grabcut.box import SMALLEST_SIDE, Box
from sinospect.classical.grabcut.boxcut import cut_in_box
from sinospect.classical.grabcut.grid import BACKGROUND, FOREGROUND
from sinospect.classical.grey import as_image, to_bytes, to_grey
from sinospect.errors import InputError

METHODS = ("auto", "mist", "plain")
MOST_ITERATIONS = 100
MOST_OPENCV_PIXELS = 2**24  # its graph takes some 200 bytes for each
_MODELLED = 5  # OpenCV fits five Gaussians to each side


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Cut:
    """The object's mask, the marker that seeded it, and the image as the method saw it."""

    mask: Mask
    marker: Mask
    image: Floats
    box: Box | None
    method: str
    radius_px: float | None
    iterations: int

    def __repr__(self) -> str:
        return f"Cut({int(self.mask.sum()):,} px² by the method {self.method})"

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting that was used or estimated."""
        return {
            "method": self.method,
            "box": self.box and list(self.box),
            "radius_px": self.radius_px,
            "iterations": self.iterations,
            "marker_px2": int(self.marker.sum()),
            "area_px2": int(self.mask.sum()),
        }


def grabcut(
    image: np.ndarray,
    box: Sequence[float] | None = None,
    *,
    scribbles: np.ndarray | None = None,
    previous: np.ndarray | None = None,
    method: str = "auto",
    radius: int | None = None,
    iterations: int = 5,
    window: tuple[float, float] | None = None,
) -> Cut:
    """Cut an object out of an image. The same input always gives the same mask.

    Args:
        image: (rows, columns) of any type, or RGB.
        box: (x0, y0, x1, y1) around the object. Without one, what stands out most is taken.
        scribbles: Strokes that the mask obeys: 1 on the object and 2 off it, or in an RGB
            image, green on it and red off it.
        previous: An earlier mask to refine.
        method: "auto" for ours, "mist" for the paper's, or "plain" for GrabCut with no marker.
        radius: Of the marker's disc, in px. "mist" takes 45 by default; "auto" finds its own,
            and takes one only to look for objects when it has no box.
        iterations: Rounds of modelling and cutting.
        window: The level and the width of the values to tell apart.

    Returns:
        The `mask`, of bool (rows, columns), with the marker that seeded it.

    Raises:
        InputError: The box does not fit the image, or the marker is empty.

    Example:
        >>> import numpy as np
        >>> image = np.zeros((100, 100))
        >>> image[30:70, 30:70] = 1
        >>> grabcut(image, (22, 22, 78, 78)).mask[50, [25, 50]].tolist()
        [False, True]
    """
    image = prepared(image, window)
    shape = image.shape[:2]
    _check(method, radius, iterations, shape)
    frame = None if box is None else Box.within(box, shape)
    strokes = np.zeros(shape, np.uint8) if scribbles is None else stroke_labels(scribbles, shape)
    earlier = None if previous is None else _like(previous, shape, "earlier mask") > 0
    earlier = earlier if earlier is not None and earlier.any() else None
    if frame and (beyond := (strokes == FOREGROUND) & ~frame.mask(shape)).any():
        frame = Box.around(frame.mask(shape) | _roomy(beyond).mask(shape))
    job = _Job(image, frame, strokes, earlier, radius, iterations)
    mask, marker, radius_px = getattr(job, method)()
    return Cut(
        mask=np.where(strokes > 0, strokes == FOREGROUND, mask),
        marker=marker,
        image=image,
        box=frame,
        method=method,
        radius_px=radius_px,
        iterations=iterations,
    )


def prepared(image: np.ndarray, window: tuple[float, float] | None) -> Floats:
    """Return a checked image within its window, and in 8 bits if it has colour."""
    image = as_image(image)
    if window is not None:
        level, width = window
        if not width > 0:
            raise InputError(f"the window's width is {width:g}; give --window a width above 0")
        image = np.clip(image.astype(np.float32), level - width / 2, level + width / 2)
    if image.min() == image.max():
        raise InputError("the image has one value throughout; check the file, and any --window")
    return to_bytes(image) if image.ndim == 3 else image


def stroke_labels(scribbles: np.ndarray, shape: tuple[int, ...]) -> Ints:
    """Return 1 under foreground strokes, 2 under background strokes, and 0 elsewhere."""
    pixels = np.asarray(scribbles)
    _like(pixels[..., 0] if pixels.ndim == 3 else pixels, shape, "scribbles")
    if pixels.ndim == 3 and (colour := as_image(pixels)).ndim == 3:
        red, green, blue = np.moveaxis(colour / colour.max(), -1, 0)
        painted = pixels[..., 3] > 0 if pixels.shape[2] == 4 else True
        on, off = green - np.maximum(red, blue) > 0.3, red - np.maximum(green, blue) > 0.5
        labels = (FOREGROUND * on + BACKGROUND * off) * painted
        if labels.any():
            return labels.astype(np.uint8)
    elif np.isin(labels := np.atleast_3d(pixels)[..., 0], (0, FOREGROUND, BACKGROUND)).all():
        return labels.astype(np.uint8)
    raise InputError(
        "the scribbles hold no strokes that can be read; paint green on the object and red off "
        "it, or use the values 1 and 2 on 0"
    )


def _like(values: np.ndarray, shape: tuple[int, ...], name: str) -> np.ndarray:
    if np.shape(values) != shape:
        raise InputError(
            f"the shape of the {name} is {np.shape(values)}, and that of the image {shape}; "
            "save both at one size"
        )
    return np.asarray(values)


def _check(method: str, radius: int | None, iterations: int, shape: tuple[int, ...]) -> None:
    if method not in METHODS:
        raise InputError(f"the method {method!r} is not known; use {', '.join(METHODS)}")
    if not 1 <= iterations <= MOST_ITERATIONS:
        raise InputError(f"--iterations is {iterations}; give 1 to {MOST_ITERATIONS}")
    if radius is not None and not 1 <= radius <= max(shape):
        raise InputError(f"--radius is {radius}; give 1 to {max(shape)} px")
    if method != "auto" and shape[0] * shape[1] > MOST_OPENCV_PIXELS:
        raise InputError(
            f"--method {method} takes at most {MOST_OPENCV_PIXELS:,} pixels; crop the image, "
            "or use the default method"
        )


Outcome = tuple[Mask, Mask, float | None]
"""The mask, the marker and its radius."""


@dataclass(frozen=True, eq=False)
class _Job:
    """Checked input, and each method of cutting it."""

    image: Floats
    box: Box | None
    strokes: Ints
    earlier: Mask | None
    radius: int | None
    iterations: int

    def auto(self) -> Outcome:
        if self.box is None and self.earlier is None:
            return self._unguided()
        if self.radius:
            raise InputError("--radius is found from the box; leave it out, or add --method mist")
        drawn = self.strokes == FOREGROUND
        box = self.box or _roomy(drawn if self.earlier is None else drawn | self.earlier)
        outcome = cut_in_box(self.image, box, self.strokes, self.earlier, self.iterations)
        if not outcome[0].any():
            raise InputError("nothing stands out in the box; move it, or add --scribbles")
        return outcome

    def _unguided(self) -> Outcome:
        from sinospect.classical.grabcut.objects import find_markers  # loads Numba

        markers, radius_px = find_markers(to_grey(self.image), self.radius)
        drawn = self.strokes == FOREGROUND
        if not markers and not drawn.any():
            raise InputError("the marker is empty, as nothing stands out; give --box")
        mask, marker = np.zeros((2, *drawn.shape), bool)
        for each in markers:
            marker |= each
            mask |= cut_in_box(self.image, _roomy(each), 0 * self.strokes, each, self.iterations)[0]
        if self.strokes.any():
            mask = replace(self, earlier=mask | drawn, radius=None).auto()[0]
        return mask, marker, radius_px

    def mist(self) -> Outcome:
        from sinospect.classical.grabcut.markers import PAPER_RADIUS_PX, mist_marker  # loads Numba

        radius, box = self.radius or PAPER_RADIUS_PX, self.box
        marker = mist_marker(to_grey(self.image), radius)
        marker &= box.mask(marker.shape) if box else True
        if not marker.any() and self.earlier is None and not (self.strokes == FOREGROUND).any():
            raise InputError(
                f"the marker is empty, as no bright region{' in the box' * bool(box)} holds a disc "
                f"of radius {radius} px; give a smaller --radius, or use the default method"
            )
        return self._opencv(marker), marker, radius

    def plain(self) -> Outcome:
        if self.radius:
            raise InputError("--method plain has no marker; leave --radius out")
        marker = np.zeros(self.strokes.shape, bool)
        return self._opencv(marker), marker, None

    def _opencv(self, marker: Mask) -> Mask:
        likely = np.full(marker.shape, bool(self.box)) if self.earlier is None else self.earlier
        labels = np.where(likely, cv2.GC_PR_FGD, cv2.GC_PR_BGD)
        labels[marker | (self.strokes == FOREGROUND)] = cv2.GC_FGD
        labels[self.strokes == BACKGROUND] = cv2.GC_BGD
        if self.box:
            labels[~self.box.mask(marker.shape)] = cv2.GC_BGD
        return opencv_cut(to_bytes(self.image), labels, self.iterations)


def _roomy(mask: Mask) -> Box:
    box = Box.around(mask)
    return box.grown(0.25 + SMALLEST_SIDE / np.tile(box.size, 2), mask.shape)


def opencv_cut(image: Floats, labels: Ints, iterations: int) -> Mask:
    """Run OpenCV's GrabCut on an 8-bit image, from its GC_* labels."""
    labels = labels.astype(np.uint8, order="C")
    on = np.count_nonzero(labels & 1)
    if on < _MODELLED:
        raise InputError("GrabCut has no foreground to learn from; give --box or --scribbles")
    if labels.size - on < _MODELLED:
        raise InputError("GrabCut has no background to learn from; give a smaller --box")
    colour = image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
    cv2.setRNGSeed(0)  # for its k-means
    models = np.zeros((1, 65)), np.zeros((1, 65))
    cv2.grabCut(colour, labels, (0, 0, 0, 0), *models, iterations, cv2.GC_INIT_WITH_MASK)
    return (labels & 1).astype(bool)
