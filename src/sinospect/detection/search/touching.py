"""Parting round defects that touch, between which the blur leaves no wall."""

from itertools import pairwise

import cv2
import numpy as np

from sinospect.arrays import Ints, Mask
from sinospect.detection.search.groups import Groups
from sinospect.volumes.distance import distance_to_off

_MOST_VOXELS = 2**21
_LEAST_RADIUS = 2.2


def parted(groups: Groups, chosen: Mask) -> tuple[Groups, Ints]:
    """Replace each chosen cluster of balls by its balls. Also return each group's source."""
    if not chosen.any():
        return groups, np.arange(len(groups))
    pieces = [[groups.voxels[start:stop]] for start, stop in pairwise(groups.starts)]
    for index in np.flatnonzero(chosen):
        (voxels,) = pieces[index]
        balls = _balls(np.array(np.unravel_index(voxels, groups.shape)), groups.shape[0])
        if balls is not None:
            pieces[index] = [voxels[balls == number] for number in np.unique(balls)]
    every = [piece for each in pieces for piece in each]
    sources = np.arange(len(groups)).repeat([len(each) for each in pieces])
    sizes = np.array([len(piece) for piece in every])
    return Groups.of_sizes(np.concatenate(every), sizes, groups.shape), sources


def _balls(points: Ints, slices: int) -> Ints | None:
    """Inscribe the largest balls in turn. If they fill it without overlap, return each point's."""
    low, high = points.min(axis=1) - 1, points.max(axis=1) + 2
    low[0], high[0] = max(low[0], 0), min(high[0], slices)
    if np.prod(high - low) > _MOST_VOXELS:
        return None
    points, mask = points - low[:, None], np.zeros(high - low, np.uint8)
    mask[*points] = 1
    depths = distance_to_off(np.stack([cv2.medianBlur(each, 3) for each in mask]) > 0)[*points]
    points = points.astype(np.float32)
    centres, radii = np.empty((3, 0)), np.empty(0)
    beyond, balls = np.full(len(depths), np.inf), np.zeros(len(depths), int)
    while (free := beyond > 1).mean() > 0.02:
        deepest = np.argmax(depths * free)
        centre, radius = points[:, deepest, None], depths[deepest]
        if radius < max(_LEAST_RADIUS, 0.25 * radii.max(initial=0)):
            break
        if (np.linalg.norm(centres - centre, axis=0) < 0.82 * (radii + radius)).any():
            break
        distances = np.linalg.norm(points - centre, axis=0) - 1.05 * radius
        balls[distances < beyond] = len(radii)
        centres, radii = np.hstack([centres, centre]), np.append(radii, radius)
        beyond = np.minimum(beyond, distances)
    return balls if len(radii) > 1 and (beyond > 1).mean() < 0.07 else None
