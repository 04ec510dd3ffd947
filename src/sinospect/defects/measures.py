"""The one table of measures that `detect` and `segment` share. docs/measures.md explains it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from sinospect.arrays import Floats, Ints
from sinospect.defects.defect import Body, Defect
from sinospect.defects.distances import least_distances
from sinospect.defects.extents import diameters, spans
from sinospect.defects.region import Region
from sinospect.defects.run_sums import Moments, centre_of
from sinospect.defects.voxels import Voxels

Columns = dict[str, np.ndarray]

_BORDERS_PX = 0.8
"""How much nearer two borders are than the centres of their nearest voxels, on average."""
_NOT_ROUND, _SLENDER = 1.8, 3.0
_LEAST_FILL = 0.9
_THINNEST_PX = 1.2
"""A half-axis under this says more about the voxels than about the defect's shape."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Measures:
    """A row for each defect, largest first.

    Attributes:
        columns: Each measure by its name, in px and, if the voxel's size is known, in mm.
        voxels: The defects and the air that were measured.
        low, high: (defects, 3): the first and last slice, row and column of each.
    """

    columns: Columns
    voxels: Voxels
    low: Ints
    high: Ints

    def __len__(self) -> int:
        return self.voxels.count

    def __repr__(self) -> str:
        return f"Measures({len(self)} defects, {len(self.columns)} columns)"

    @classmethod
    def of(cls, voxels: Voxels, regions: Sequence[Region] | None = None) -> Self:
        """Measure the defects. They are voids, unless `regions` describes each more finely."""
        moments = Moments.of(voxels)
        columns = _from_voxels(voxels, moments)
        if regions is not None:
            _refine(columns, regions, voxels)
        return cls(
            columns=_finished(columns, voxels), voxels=voxels, low=moments.low, high=moments.high
        )

    @property
    def px_mm(self) -> float | None:
        return self.voxels.voxel_mm[2] if self.voxels.voxel_mm else None

    @cached_property
    def centres(self) -> Floats:
        """(defects, 3): the slice, row and column of each centre, among the measured voxels."""
        z, y, x = (self.columns[f"{axis}_px"] for axis in "zyx")
        return (np.stack([z, y, x], axis=1) - self.voxels.corner) * (1, -1, 1)

    @property
    def sizes(self) -> Floats:
        """Each defect's volume in voxels, or in a slice its area."""
        return self.columns["volume_px3" if self.voxels.solid else "area_px2"]

    @property
    def part(self) -> dict[str, float]:
        """The size of the part, with its defects, under the names that `result.json` uses."""
        size = int(self.voxels.part_voxels.sum())
        name = "part_volume_px3" if self.voxels.solid else "part_area_px2"
        return {name: size} | _in_mm({name: size}, self.voxels)

    def records(self) -> list[dict[str, Any]]:
        """Return the rows as dictionaries, with None for what is not known."""
        return _rows(self.columns, None)

    def defects(self) -> tuple[Defect, ...]:
        kind, known = Body if self.voxels.solid else Defect, dict(self.columns)
        known["section_px2"] = known["area_px2"]
        given = {each.name: known[each.name] for each in fields(kind) if each.name in known}
        return tuple(kind(**row) for row in _rows(given, math.nan))


def _rows(columns: Columns, unknown: float | None) -> list[dict[str, Any]]:
    lists = (
        [unknown if value != value else value for value in values.tolist()]
        if (values != values).any()
        else values.tolist()
        for values in columns.values()
    )
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def _from_voxels(voxels: Voxels, moments: Moments) -> Columns:
    """Return what the masks alone give. `size` and `centre` are in voxels."""
    spacing, solid, dimensions = np.array(voxels.spacing), voxels.solid, 2 + voxels.solid
    spreads = moments.covariances * np.outer((1, -1, 1), (1, -1, 1))  # as (z, y, x)
    variances, axes = np.linalg.eigh(spreads[:, -dimensions:, -dimensions:])
    half_axes = np.sqrt((dimensions + 2) * variances)
    yy, xx, xy = spreads[:, 1, 1], spreads[:, 2, 2], spreads[:, 1, 2]
    angles, lean = np.arctan2(2 * xy, xx - yy) / 2, np.hypot(2 * xy, xx - yy)
    shadow = np.sqrt((dimensions + 2) * 2 * np.array([xx + yy + lean, xx + yy - lean]))
    reached = spans(voxels, moments.high[:, 0], angles)
    # The border lies up to half a voxel beyond the outermost centres. The ellipsoid that has the
    # same moments says how far.
    rims = np.array([[spacing.max()], [spacing[1:].max()], [spacing[1:].max()]])
    extent, length, width = np.clip(
        [2 * half_axes[:, -1], *shadow], reached[:3], reached[:3] + rims
    )
    to_air, to_next = (
        least_distances(voxels.defects, targets, voxels.count, voxels.spacing)
        for targets in (voxels.air, voxels.defects)
    )
    at_faces = (moments.low == 0) | (moments.high == np.array(voxels.shape) - 1)
    cut = at_faces[:, -dimensions:].any(axis=1) | (reached[3] > -1)
    touching = 2 * spacing[-dimensions:].min()
    radius = _radius(moments.voxels * spacing.prod(), solid)
    shape = _shape_classes(half_axes, radius)
    least_surface = 4 * np.pi * radius**2 if solid else 2 * np.pi * radius
    return {
        "kind": np.full(voxels.count, "void"),
        "size": moments.voxels.copy(),
        "centre": moments.centres.copy(),
        "section": moments.sections / moments.voxels,
        "length_px": length,
        "width_px": width,
        "orientation_deg": np.rad2deg(angles) % 180,
        "height_px": moments.high[:, 0] - moments.low[:, 0] + 1.0,
        "sphericity": np.minimum(least_surface / moments.surfaces, 1),
        "extent_px": extent,
        "depth_px": _between_borders(to_air, touching),
        "gap_px": _between_borders(to_next, touching),
        "shape": shape,
        "location": np.where(cut, "cut", np.where(to_air < touching, "surface", "enclosed")),
        "normal": np.where(
            (shape == "flat")[:, None], axes[..., 0] * np.copysign(1, axes[:, :1, 0]), np.nan
        ),
    }


def _radius(size: Floats, solid: bool) -> Floats:
    return np.cbrt(size * 3 / (4 * np.pi)) if solid else np.sqrt(size / np.pi)


def _between_borders(between_centres: Floats, touching: float) -> Floats:
    apart = np.where(between_centres < touching, 0, between_centres - _BORDERS_PX * touching / 2)
    return np.where(np.isfinite(apart), apart, np.nan)


def _shape_classes(half_axes: Floats, radius: Floats) -> np.ndarray:
    """Class each defect by the ellipsoid with its moments, and by how much of that it fills."""
    fill = radius ** half_axes.shape[1] / half_axes.prod(axis=1)
    short, middle, long = np.maximum(half_axes[:, [0, -2, -1]], _THINNEST_PX).T
    drawn_out = np.where(middle / short > long / middle, "flat", "elongated")
    ragged = fill < _LEAST_FILL - 0.5 / radius**2  # a few voxels cannot be smooth
    compact = np.where(long / short < _NOT_ROUND, "round", drawn_out)
    return np.where(ragged & (long / short < _SLENDER), "irregular", compact)


def _refine(columns: Columns, regions: Sequence[Region], voxels: Voxels) -> None:
    """Put in what the regions know between the voxels: their shares and their outlines."""
    columns |= {
        name: np.array([getattr(each, name) for each in regions], kind)
        for name, kind in (("kind", str), ("score", float), ("contrast", float))
    }
    columns["size"] = np.array([each.size for each in regions])
    outlined = {}
    for k, region in enumerate(regions):
        if region.outline is not None and not voxels.solid:
            outlined[k] = region.outline
            drawn = Defect.from_outline(region.kind, region.outline)
            columns["centre"][k] = 0, voxels.corner[1] - drawn.y_px, drawn.x_px - voxels.corner[2]
            for name in ("length_px", "width_px", "orientation_deg"):
                columns[name][k] = getattr(drawn, name)
        elif region.share is not None:
            centre = centre_of(np.ascontiguousarray(region.share, np.float32))
            if not math.isnan(centre[0]):
                columns["centre"][k] = np.add(centre, region.corner)
    if outlined:
        points = np.concatenate(list(outlined.values()))
        starts = np.cumsum([0, *map(len, outlined.values())])[:-1]
        columns["extent_px"][list(outlined)] = diameters(np.c_[points, 0 * points[:, 0]], starts)


def _finished(found: Columns, voxels: Voxels) -> Columns:
    """Return the table in its order, with what follows from the sizes and the centres."""
    size, centre, solid = found["size"], found["centre"], voxels.solid
    z, y, x = (centre * (1, -1, 1) + voxels.corner).T
    row, column = (centre[:, 1:] + voxels.offset).T
    diameter = 2 * _radius(size, solid)
    true_diameter = 2 * _radius(size * np.prod(voxels.spacing), solid)
    found = found | {
        **{"id": np.arange(voxels.count) + 1, "x_px": x, "y_px": y, "z_px": z},
        **{"row": row, "column": column, "area_px2": size * found["section"]},
        **{"radius_px": diameter / 2, "diameter_px": diameter, "volume_px3": size},
        **dict(zip(("normal_z", "normal_y", "normal_x"), found["normal"].T, strict=False)),
        "extent_px": np.maximum(found["extent_px"], true_diameter),
    }
    names = [
        *("id", "kind", "x_px", "y_px", "z_px", "radius_px", "score", "area_px2", "length_px"),
        *("width_px", "orientation_deg", "contrast", *("volume_px3", "height_px") * solid),
        *("sphericity", "diameter_px", "extent_px", "depth_px", "gap_px", "shape", "location"),
        *(*("normal_x", "normal_y", "normal_z") * solid, "row", "column"),
    ]
    columns = {name: found[name] for name in names if name in found}
    return columns | _in_mm(columns, voxels)


def _in_mm(columns: dict[str, Any], voxels: Voxels) -> dict[str, Any]:
    """Return the measures that are in px, in mm. Places and sizes count voxels along each axis."""
    if not voxels.voxel_mm:
        return {}
    z, y, x = voxels.voxel_mm
    mean = np.cbrt(z * y * x) if voxels.solid else np.sqrt(y * x)
    sides = {"y": y, "z": z, "height": z, "radius": mean, "diameter": mean}
    converted = {}
    for name, values in columns.items():
        measure, in_px, power = name.partition("_px")
        if in_px:
            factor = {"": sides.get(measure, x), "2": y * x, "3": z * y * x}[power]
            converted[f"{measure}_mm{power}"] = values * factor
    if "contrast" in columns:
        converted["contrast_per_mm"] = columns["contrast"] / x
    return converted
