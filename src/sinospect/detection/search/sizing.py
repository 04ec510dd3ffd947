"""From a candidate's voxels to how much of each voxel the defect fills."""

from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit
from scipy.special import gammainc

from sinospect.arrays import Floats, Ints, Mask
from sinospect.detection.search.groups import Groups, clamped, place
from sinospect.detection.search.profiles import Candidates

_RESOLVED = 2.4
"""The half-width, in deviations of the blur, from which a defect shows its own grey."""


@dataclass(frozen=True, eq=False)
class Filling:
    """For each entry of `groups.voxels`: the share that is defect, and whether it is within it."""

    groups: Groups
    shares: Floats
    within: Mask
    contrasts: Floats


def across_edges(grey: Floats, voxels: Ints, reach: float) -> tuple[Floats, Floats, Floats]:
    """Return the slope at each voxel, and the grey `reach` voxels downhill and uphill of it."""
    found = np.empty((3, len(voxels)))
    _across_edges(grey, voxels, reach, found)
    return found[0], found[1], found[2]


@njit(nogil=True, cache=True)
def _across_edges(grey: Floats, voxels: Ints, reach: float, found: Floats) -> None:
    shape, values = grey.shape, grey.ravel()
    for k in range(len(voxels)):
        z, y, x = place(voxels[k], shape)
        dz = (values[clamped(z + 1, y, x, shape)] - values[clamped(z - 1, y, x, shape)]) / 2
        dy = (values[clamped(z, y + 1, x, shape)] - values[clamped(z, y - 1, x, shape)]) / 2
        dx = (values[clamped(z, y, x + 1, shape)] - values[clamped(z, y, x - 1, shape)]) / 2
        found[0, k] = np.sqrt(dz * dz + dy * dy + dx * dx) + 1e-30
        for side in (1, 2):
            step = (2 * side - 3) * reach / found[0, k]
            u, v, w = round(z + step * dz), round(y + step * dy), round(x + step * dx)
            found[side, k] = values[clamped(u, v, w, shape)]


def edge_blur(grey: Floats, material: Mask) -> float:
    """Return the deviation of the blur in voxels, from the sharper of the material's edges."""
    middle = np.argmax(np.count_nonzero(material[:, ::8], axis=(1, 2)))
    image = material[middle].ravel()
    rim = np.flatnonzero(image[1:] != image[:-1])
    if not len(rim):
        return 1.0
    # The mask may lie a few voxels off the edge.
    near = np.clip(rim[:: 1 + len(rim) // 100, None] + np.arange(-3, 5), 0, image.size - 1)
    slopes, low, high = (
        each.reshape(near.shape)
        for each in across_edges(grey, middle * image.size + near.ravel(), 5)
    )
    widths = ((high - low) / (np.sqrt(2 * np.pi) * slopes))[
        np.arange(len(near)), slopes.argmax(axis=1)
    ]
    # Central differences, and voxels that lie off the edge, widen it by about this much.
    return float(np.sqrt(max(np.quantile(widths, 0.4) ** 2 - 0.25, 0.7)))


def hardening_loss(coarse: Floats, air: Mask) -> float:
    """Return by what share an empty void's contrast falls short of the material's grey.

    A hardened beam adds less for each further px of material, and the cupping shows how much: in a
    cylinder the loss is about the fall in grey from just under the surface to the core.
    """
    middle = np.argmin(np.count_nonzero(air, axis=(1, 2)))
    depths = cv2.distanceTransform((~air[middle]).view(np.uint8), cv2.DIST_L2, 3)
    rim, core = (depths >= 2) & (depths < 3.5), depths > max(0.55 * depths.max(), 5)
    if not core.any():
        return 0.0
    outer, inner = (np.quantile(coarse[middle][each], 0.6) for each in (rim, core))
    # A greater difference is that of another material.
    return float(1 - inner / outer) if 0.75 * outer < inner < outer else 0.0


def is_resolved(found: Candidates, blur: float) -> Mask:
    return found.half_widths >= _RESOLVED * blur


def by_contour(found: Candidates, grey: Floats, blur: float) -> Filling:
    """Put the border halfway between the greys on its two sides, to a fraction of a voxel."""
    groups, own, near = found.groups.grown(1.8)
    owners, voxels = groups.owners[near], groups.voxels[near]
    slope, *sides = across_edges(grey, voxels, 2.7 * blur)
    levels = np.sort([found.inner, found.outer], axis=0)[:, owners]
    # Each side follows cupping, but not a neighbour or the air behind a thin wall.
    slack = 0.15 * (levels[1] - levels[0])
    halfway = np.clip(sides, levels - slack, levels + slack).mean(axis=0)
    # Blur draws a convex border in by half its variance times the curvature.
    heights = np.exp(found.features["height"])
    curvatures = 8 * heights / np.maximum(found.faces[:, 0], 1)
    curvatures *= 1 + np.minimum(1.7 * found.features["level_faces"], 0.57)
    depth = found.signs[owners] * (grey.take(voxels) - halfway) / slope
    shares = own.astype(np.float32)
    shares[near] = np.clip(0.5 + depth + (blur**2 / 2 * curvatures)[owners], 0, 1)
    within = np.where(groups.sums(shares >= 0.5)[groups.owners] > 0, shares >= 0.5, own)
    return Filling(groups, np.maximum(shares, 0.5 * within), within, found.inner - found.outer)


def by_attenuation(
    found: Candidates,
    raw: Floats,
    grey: Floats,
    background: Floats,
    taken: Mask,
    blur: float,
    loss: float,
) -> Filling:
    """Size what is thinner than the blur by the attenuation that it takes away or adds.

    A void counts as empty unless it is too wide for that. `loss` is the `hardening_loss`,
    and no voxel counts twice, or if it is `taken`.
    """
    groups, own, _ = found.groups.grown(min(2 * blur + 0.2, 4))
    order = np.argsort(~own, kind="stable")
    counted = np.zeros(len(own), bool)
    counted[order[np.unique(groups.voxels[order], return_index=True)[1]]] = True
    fresh = counted & ~taken.take(groups.voxels)
    groups, own, fresh = groups.kept(fresh | own), own[fresh | own], fresh[fresh | own]
    signs, behind = found.signs[groups.owners], background.take(groups.voxels)
    seen = np.maximum(signs * (grey.take(groups.voxels) - behind), 0)
    peak = np.maximum.reduceat(seen * own, groups.starts[:-1]) + 1e-30
    # A crack keeps its faint tips.
    within = own & (seen >= (np.where(found.is_long, 0.15, 0.52) * peak)[groups.owners])
    within |= own & (groups.sums(within) == 0)[groups.owners]
    mass = groups.sums(fresh * signs * (raw.take(groups.voxels) - behind))
    mass = np.maximum(mass, groups.sums(seen * own * np.where(fresh, 1, 0.3)))
    host = np.maximum((1 - loss) * groups.sums(behind * own) / found.groups.sizes, peak)

    # A ball of this mass and peak has one contrast, as blur leaves it a known share of that.
    round_in_z = found.features["level_faces"] > 0.15
    rows = np.where(round_in_z, 1, np.exp(found.features["height"]))

    def radius_of(size: Floats) -> Floats:
        return np.where(round_in_z, np.cbrt(size * 3 / 4 / np.pi), np.sqrt(size / rows / np.pi))

    contrast, above_half = peak, groups.sums(seen > peak[groups.owners] / 2)
    for _ in range(4):
        radius = np.maximum(radius_of(mass / contrast), radius_of(above_half) - blur)
        contrast = peak / np.maximum(gammainc(1 + round_in_z / 2, (radius / blur) ** 2 / 2), 0.1)
    narrow = np.where(
        found.is_long,
        found.half_widths < 1.9 * np.hypot(blur, found.features["thin"]),
        radius_of(above_half) < 1.8 * blur,
    )
    empty = (found.signs < 0) & ((contrast > 0.5 * host) | narrow)
    contrast = np.where(empty, host, contrast)
    weights = np.where(within, seen + 1e-6 * peak[groups.owners], 0)
    weights = np.maximum(weights, (seen - 0.2 * peak[groups.owners]) * 1.25)
    shares = weights * (mass / contrast / groups.sums(weights))[groups.owners]
    return Filling(groups, shares.astype(np.float32), within, found.signs * contrast)
