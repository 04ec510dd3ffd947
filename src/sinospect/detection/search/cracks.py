"""Making a crack whole: joining its pieces, and following it through the surface's own blur."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from sinospect.arrays import Floats, Ints, Mask
from sinospect.defects.region import Region
from sinospect.defects.stacking import joined, union
from sinospect.tomography.outlines import disc

_REACH = 7
"""How far beyond its last voxel a crack's mouth is sought."""
_ASIDE_PX = 4.5
_WIDEST_PIECE = 12
_GREATEST_SPECK = (2.5, 10)
"""In voxels: in a slice, and in a volume."""


def whole_cracks(
    regions: Sequence[Region], cracks: Mask, touching: Ints, grey: Floats, air: Mask
) -> list[Region]:
    """Join the regions that `touching` (2, n) pairs, where one is among the `cracks`.

    The first of a pair also joins if it is a speck beside the other: a tip or a corner of that.
    """
    voids, regions = np.array([each.kind == "void" for each in regions], bool), list(regions)
    touching = np.unique(touching[:, voids[touching[0]] == voids[touching[1]]], axis=1)
    sizes = np.array([[regions[k].size for k in each] for each in touching]).reshape(2, -1)
    specks = sizes[0] < np.minimum(0.1 * sizes[1], _GREATEST_SPECK[len(grey) > 4])
    pairs = touching[:, cracks[touching].any(axis=0) | specks]
    for piece, crack in {*zip(*pairs, strict=True), *zip(*pairs[::-1], strict=True)}:
        # Seen alone, a short piece may have passed for a wider, fainter defect.
        own, theirs = regions[piece], regions[crack].contrast
        if (
            max(own.mask.shape) <= _WIDEST_PIECE
            and own.share is not None
            and own.contrast / theirs < 1
        ):
            regions[piece] = replace(
                own, share=own.share * (own.contrast / theirs), contrast=theirs
            )
    regions, wholes = joined(regions, pairs)
    for index in np.unique(wholes[cracks & voids]):
        regions[index] = _to_the_surface(regions[index], grey, air)
    return regions


def _to_the_surface(crack: Region, grey: Floats, air: Mask) -> Region:
    """A median cannot fill a crack's mouth, but the surface to both sides of it shows the lack."""
    top, *plane = crack.box
    window = tuple(slice(max(along.start - _REACH, 0), along.stop + _REACH) for along in plane)
    corner = window[0].start, window[1].start
    within = tuple(slice(a.start - b, a.stop - b) for a, b in zip(plane, corner, strict=True))
    pieces = [crack]
    for z, section in enumerate(crack.mask, top.start):
        outside, image = air[z][window].view(np.uint8), grey[z][window]
        own = np.zeros_like(outside)
        own[within] = section
        shallow: Ints = cv2.dilate(outside, disc(_REACH - 1))
        if not (own & shallow).any():
            continue
        lack = _lack_along_surface(image, outside)
        typical = np.median(image[cv2.dilate(own, disc(4)) > own | outside]) - np.quantile(
            image[own > 0], 0.3
        )
        near = shallow & cv2.dilate(own, disc(_REACH - 2)) & (lack > max(0.35 * typical, 0))
        numbers = cv2.connectedComponents(own | near)[1]
        mouth = np.isin(numbers, numbers[own > 0]) & (near > 0)
        beside = cv2.dilate(mouth.view(np.uint8), disc(1)) > 0
        if outside[beside].any():
            share = beside * np.maximum(lack, 0) / np.float32(-crack.contrast)
            mask = (mouth & (outside == 0))[None]
            if mask.any():
                pieces.append(replace(crack, corner=(z, *corner), mask=mask, share=share[None]))
    return union(pieces)


def _lack_along_surface(image: Floats, outside: Ints) -> Floats:
    """Return by how much each pixel is darker than the two at its depth to either side."""
    smooth = cv2.GaussianBlur(outside.astype(np.float32), (0, 0), 3.5)
    down, across = np.gradient(smooth)
    step = _ASIDE_PX / (np.hypot(down, across) + 1e-9)
    y, x = np.indices(image.shape, np.float32)
    sides = (
        cv2.remap(
            image,
            x + way * step * down,
            y - way * step * across,
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_REPLICATE,
        )
        for way in (-1, 1)
    )
    return sum(sides) / 2 - image
