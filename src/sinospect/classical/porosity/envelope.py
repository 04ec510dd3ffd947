"""The envelope of a sample: all of it, open pores included, and none of the air round it."""

import itertools
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy import ndimage

from sinospect.arrays import Floats, Mask
from sinospect.classical.porosity.holders import convex_hull, one_piece
from sinospect.classical.shading import Sample, smooth, split_phases, spread
from sinospect.errors import InputError
from sinospect.volumes.blocks import Block, map_slabs
from sinospect.volumes.cells import CellGrid
from sinospect.volumes.distance import distance_to_off
from sinospect.volumes.histogram import Histogram, median
from sinospect.volumes.runs import framed, runs_of
from sinospect.volumes.volume import Volume

OUTSIDE, RIM, LAYER, CORE = range(4)
"""The RIM is blurred into the air, so the LAYER beneath it is counted in its place."""


@dataclass(frozen=True, kw_only=True)
class Envelope:
    """The zone of each cell. `air` is the grey value outside, or None if nothing is outside.

    `chord` is a typical pore's width, and `free_path` the mean way through pores, in cells.
    The sample is `alone` if there is only air round it.
    """

    grid: CellGrid
    zones: np.ndarray
    air: float | None = None
    chord: float = 0.0
    free_path: float = 0.0
    alone: bool = True

    @classmethod
    def whole(cls, volume: Volume) -> Self:
        grid = CellGrid.over(volume.shape)
        return cls(grid=grid, zones=np.full(grid.voxels.shape, CORE, np.uint8))

    @classmethod
    def within(cls, mask: Volume) -> Self:
        """Take the cells that a mask wholly covers."""
        grid = CellGrid.over(mask.shape)
        zones = np.where(grid.means(_is_marked, mask) > 0.999, CORE, OUTSIDE).astype(np.uint8)
        if not zones.any():
            raise InputError("the mask marks no sample; mark it with values other than 0")
        return cls(grid=grid, zones=zones, alone=False)

    @classmethod
    def find(cls, volume: Volume, sample: Sample, piece: int | None = None) -> Self:
        """Take the material's convex hull, less the hollows that are far wider than pores."""
        whole = cls.whole(volume)
        phases = split_phases(sample)
        if phases is None:
            return whole
        dark = sample.pilot[sample.pilot < phases.threshold]
        air = median(dark)
        threshold = max(phases.threshold, air + min(4 * spread(dark), 0.8 * phases.contrast))
        shares = whole.grid.means(partial(_is_material, threshold), volume)
        material = _without_specks(shares > 0.2 * median(shares[shares > 0]))
        material, others = one_piece(material, whole.grid.side, piece)
        hull, chord = convex_hull(material), _pore_chord(material)
        if not (others.any() or _is_surrounded(shares * material, hull, chord)):
            return whole
        inside = _without_hollows(hull, material, max(2 * chord, max(hull.shape) / 12))
        depth = _depth(inside & ~others)
        rim = max(min(1 + 1.5 * phases.edge_px / whole.grid.side, depth.max() / 3), 0.5)
        zones = np.digitize(depth, [0.5, rim, max(2 * rim, rim + 1)], right=True)
        entries = int(np.sum(material[..., 1:] & ~material[..., :-1]))
        free_path = float(np.sum(inside & ~material) / max(entries, 1))
        return cls(
            grid=whole.grid,
            zones=zones.astype(np.uint8),
            air=air,
            chord=chord,
            free_path=free_path,
            alone=not others.any(),
        )

    @property
    def share(self) -> float:
        """The share of the volume that lies within the envelope."""
        return float(np.average(self.zones > OUTSIDE, weights=self.grid.voxels))

    def deviation(self, porosity: float) -> float:
        """Return the chance error in a porosity that comes of counting the layer for the rim."""
        cells = np.bincount(self.zones.ravel(), minlength=CORE + 1)
        if not cells[RIM]:
            return 0.0
        patches = cells[RIM] / 3 / max(self.chord, 1) ** (2 if len(self.zones) > 1 else 1)
        return float(cells[RIM] / cells[RIM:].sum() * np.sqrt(porosity * (1 - porosity) / patches))

    def sag(self, porosity: float) -> tuple[float, float]:
        """Return the porosity lost where the hull cuts across surface pores, and its deviation.

        The law was set on simulated cylinders. It fails for samples that are few pores wide.
        """
        inside = self.zones > OUTSIDE
        per_cell = ndimage.binary_dilation(inside).sum() / inside.sum() - 1
        sag = min(0.02 * porosity * min(self.chord * per_cell, 1.3) ** 1.5, (1 - porosity) / 3)
        sparse = 0.009 * porosity * max(self.free_path * per_cell - 0.7, 0)
        return float(sag), float(min(np.hypot(0.75 * sag, sparse), 0.021))

    def weigh(self, shares: Floats, air_share: float) -> tuple[float, float]:
        """Return the porosity that all the material leaves in the envelope, and its deviation.

        `shares` is the pore in each cell, and `air_share` what outside air reads as. This needs
        no layer, but the envelope's own volume, whose error matters less the less material it has.
        """
        inside, voxels = self.zones > OUTSIDE, self.grid.voxels
        halo = ndimage.binary_dilation(inside, iterations=3) & ~inside
        volume, surface = voxels[inside].sum(), voxels[halo].sum() / 3
        solid = (
            ((1 - shares) * voxels)[inside].sum() + ((air_share - shares) * voxels)[halo].sum()
        ) / volume
        misplaced = 0.2 + 0.3 * (self.grid.side > 1)  # in cells
        return float(1 - solid), float(
            np.hypot(solid * misplaced, 1 - air_share) * surface / volume
        )

    def histogram(self, volume: Volume, everything: Histogram) -> Histogram:
        """Return the histogram of the sample, in the bins of that of `everything`."""
        if (self.zones == CORE).all():
            return everything
        layer, core = sum(
            map_slabs(partial(self._count_zones, everything), volume), np.zeros((2, 1))
        )
        voxels = np.bincount(self.zones.ravel(), self.grid.voxels.ravel(), CORE + 1)
        return replace(everything, counts=core + layer * (1 + voxels[RIM] / max(voxels[LAYER], 1)))

    def _count_zones(self, bins: Histogram, slab: Block) -> Floats:
        planes = (slab.origin[0] + np.arange(len(slab.pages))) // self.grid.side
        zones, grey = (
            np.stack([self.grid.spread(self.zones[z]) for z in planes]),
            np.stack(slab.pages),
        )
        return np.stack([bins.count(grey[zones == zone]) for zone in (LAYER, CORE)])


def _depth(inside: Mask) -> Floats:
    """Return each cell's distance from air, which also lies beyond faces that it only grazes."""
    padded = np.pad(inside, 1, mode="edge")
    for axis in range(3):
        sections, planes = np.moveaxis(inside, axis, 0).sum(axis=(1, 2)), padded.swapaxes(0, axis)
        for end in (0, -1):
            planes[end] &= sections[end] > sections.max() / 2
    return distance_to_off(padded)[1:-1, 1:-1, 1:-1]


def _is_marked(page: np.ndarray) -> Mask:
    return page != 0


def _is_material(threshold: float, page: np.ndarray) -> Mask:
    return smooth(page.astype(np.float32), 1.0) > threshold


def _without_specks(material: Mask) -> Mask:
    """Drop the smallest pieces, which together hold under 1% of the material."""
    pieces, _ = ndimage.label(material, np.ones((3, 3, 3)))
    sizes = np.bincount(pieces.ravel())[1:]
    ordered = np.sort(sizes)
    return np.r_[False, sizes >= ordered[np.argmax(ordered.cumsum() > 0.01 * sizes.sum())]][pieces]


def _pore_chord(material: Mask) -> float:
    """Return the median length of the gaps between material, along rows and columns."""
    chords = []
    for axis in (1, 2):
        lines = np.moveaxis(~material, axis, 2).reshape(-1, material.shape[axis])
        starts, stops = runs_of(framed([lines])).T % (lines.shape[1] + 2) - 1
        chords.append((stops - starts)[(starts > 0) & (stops < lines.shape[1])])
    lengths = np.concatenate(chords)
    return median(lengths) if lengths.size else 0.0


def _is_surrounded(shares: Floats, hull: Mask, chord: float) -> bool:
    """Whether more lies clear of the hull, seen along some axis, than a crop's pores explain.

    Coarse pores prove little that way, so faces that are almost bare count too.
    """
    clear = max((~hull.any(axis=axis) for axis in range(3)), key=np.mean)
    pores = clear.sum() / max(chord, 1) ** 2
    if pores > 8 and clear.mean() > 0.08:
        return True
    faces = np.array([shares.take(end, axis).mean() for axis in range(3) for end in (0, -1)])
    bare = np.sum(faces < 0.2 * shares[hull].mean()) >= 3
    return (pores > 2 or bare) and clear.mean() > 0.004 and _has_empty_edges(shares, hull)


def _has_empty_edges(shares: Floats, hull: Mask) -> bool:
    """Whether the volume's edges are emptier than lines through the sample could be by chance."""
    scarce, chance = 0.2 * shares[hull].mean(), 1.0
    for axis in np.flatnonzero(np.array(shares.shape) > 4):
        totals, lengths = shares.sum(axis=axis), hull.sum(axis=axis)
        long = lengths >= 0.7 * lengths.max()
        usual = max(np.mean(totals[long] < scarce * lengths[long]), 0.004)
        corners = set(itertools.product(*((0, size - 1) for size in totals.shape)))
        empty = [totals[at] < scarce * shares.shape[axis] and not long[at] for at in corners]
        chance *= usual ** sum(empty)
    return bool(chance < 0.005)


def _without_hollows(hull: Mask, material: Mask, radius: float) -> Mask:
    """Roll a ball over the sample, and drop where it sinks in up to its centre."""
    centres = distance_to_off(~material) > radius
    if not (centres & hull).any():
        return hull
    swept = distance_to_off(~centres) <= radius
    air, _ = ndimage.label(swept | ~hull)
    hollows, _ = ndimage.label(swept & hull & np.isin(air, np.unique(air[~hull])))
    deep = np.unique(hollows[centres])
    return hull & ~np.isin(hollows, deep[deep > 0])
