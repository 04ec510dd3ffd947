"""The centres and the surfaces of regions, from their runs."""

import itertools

import numpy as np

from sinospect.arrays import Floats, Ints
from sinospect.volumes.volume import Spacing


def crofton_weights(spacing: Spacing, flat: bool) -> tuple[Ints, Floats]:
    """Return the steps (z, y, x) to earlier neighbours, and the surface of a chord along each.

    By Crofton's formula, a surface is four times (an outline, π times) the mean area of the
    shadow that it casts, counted once for each chord.
    """
    steps = np.array(list(itertools.product((-1, 0, 1), repeat=3)))[9 * flat : 13]
    vectors = steps * np.array(spacing)
    lengths = np.linalg.norm(vectors, axis=1)
    # Each direction stands for those of an even spiral over the sphere that are nearest to it.
    index = np.arange(4000)
    z = np.zeros(len(index)) if flat else (index + 0.5) / len(index)
    ring = np.sqrt(1 - z**2) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * index)
    cosines = np.abs(np.stack([z, ring.real, ring.imag], axis=1) @ vectors.T) / lengths
    shares = np.bincount(cosines.argmax(axis=1), minlength=len(vectors)) / len(index)
    return steps, shares / lengths * np.prod(spacing[flat:]) * (np.pi if flat else 4)


def run_sums(
    runs: Ints, regions: Ints, shape: tuple[int, ...], first_z: int, steps: Ints, weights: Floats
) -> tuple[Ints, Floats]:
    """Return the regions that occur, and (4, regions): their sums of z, y and x, and surfaces.

    `runs` lie in a slab of the framed `shape`, from slice `first_z` on. Those at negative places
    are of the slice before it: they hide surface, and are not measured.
    """
    depth, height, width = shape
    plane = height * width
    # With the regions laid end to end, none can hide another's surface.
    span = (depth + 3) * plane
    edges = np.sort(runs + span * regions[:, None].astype(np.int64), axis=None)
    regions, starts = np.divmod(edges[::2] + plane, span)
    lengths, edges = edges[1::2] - edges[::2], edges.astype(float)
    voxels_before = np.r_[0.0, lengths.cumsum().repeat(2)[:-1]]
    hidden = np.zeros(len(edges))
    for step, weight in zip(steps @ (plane, width, 1), weights, strict=True):
        hidden += weight * np.interp(edges + step, edges, voxels_before)
    surfaces = weights.sum() * lengths - (hidden[1::2] - hidden[::2])
    z, y, x = np.array(np.unravel_index(starts, (depth + 1, height, width))) - 1
    sums = np.vstack([np.array([first_z + z, y, x + (lengths - 1) / 2]) * lengths, surfaces])
    firsts = np.flatnonzero(np.diff(regions, prepend=-1))
    return regions[firsts], np.add.reduceat(sums * (z >= 0), firsts, axis=1)


def sphericity(voxels: Floats, surfaces: Floats, spacing: Spacing, flat: bool) -> Floats:
    """Return the surface of the equal ball (or the outline of the disc) over the region's own."""
    size = voxels * np.prod(spacing[flat:])
    least = np.sqrt(4 * np.pi * size) if flat else np.cbrt(36 * np.pi * size**2)
    return np.minimum(least / surfaces, 1)
