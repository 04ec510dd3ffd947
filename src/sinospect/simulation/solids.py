"""Convex solids in space, whose chords along any beam's rays have a closed form."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import product
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from sinospect.arrays import Floats, Mask
from sinospect.parallel.threads import run_in_blocks
from sinospect.simulation.chords import FORMS, add_chords
from sinospect.tomography.geometry import Geometry, Grid

Form = Literal["ellipsoid", "box", "cylinder", "pyramid"]

_UNIT_VOLUMES = {"ellipsoid": 4 * math.pi / 3, "box": 8, "cylinder": 2 * math.pi, "pyramid": 8 / 3}
_CORNERS = np.array(list(product((-1.0, 1.0), repeat=3)))


def _directions(count: int) -> Floats:
    """Spread unit vectors evenly, on a Fibonacci spiral."""
    z, turn = np.linspace(-1, 1, count), np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.c_[np.sqrt(1 - z * z) * np.cos(turn), np.sqrt(1 - z * z) * np.sin(turn), z]


SPHERE = _directions(160)
_BOX = np.concatenate([SPHERE / abs(SPHERE).max(axis=1, keepdims=True), _CORNERS])
_SURFACES = {
    "ellipsoid": SPHERE,
    "box": _BOX,
    "cylinder": SPHERE / np.maximum(np.hypot(*SPHERE.T[:2]), abs(SPHERE[:, 2]))[:, None],
    "pyramid": np.c_[_BOX[:, :2] * (1 - _BOX[:, 2:]) / 2, _BOX[:, 2]],
}


@dataclass(frozen=True, eq=False)
class Solid:
    """A unit form, stretched to `half_axes` px, turned, and moved to `centre` (x, y, z).

    The rows of `axes` are its own three directions. A cylinder runs along the third, and a pyramid
    points along it. Only what lies `within` another solid counts, if one is given.
    """

    form: Form
    centre: ArrayLike
    half_axes: ArrayLike
    axes: Floats = field(default_factory=lambda: np.eye(3))
    within: "Solid | None" = None

    def __repr__(self) -> str:
        centre, half_axes = (np.round(each, 2).tolist() for each in (self.middle, self.halves))
        return f"Solid({self.form} at {centre} with half-axes {half_axes})"

    @classmethod
    def ball(cls, centre: ArrayLike, radius: float) -> Self:
        return cls("ellipsoid", centre, (radius,) * 3)

    @cached_property
    def middle(self) -> Floats:
        return np.asarray(self.centre, dtype=np.float64)

    @cached_property
    def halves(self) -> Floats:
        return np.asarray(self.half_axes, dtype=np.float64)

    @property
    def corners(self) -> Floats:
        """(8, 3): the corners of the box that holds it."""
        return self.from_unit(_CORNERS)

    @property
    def surface(self) -> Floats:
        """(n, 3): points all over its surface, without regard to `within`."""
        return self.from_unit(_SURFACES[self.form])

    def grown(self, margin: float) -> Self:
        return replace(self, half_axes=self.halves + margin)

    def from_unit(self, points: Floats) -> Floats:
        """Map points (..., 3) of the unit form into space."""
        return self.middle + points * self.halves @ self.axes

    def contains(self, points: ArrayLike) -> Mask:
        """Say which points (..., 3) lie inside."""
        unit = (np.asarray(points) - self.middle) @ self.axes.T / self.halves
        inside = inside_unit(self.form, *np.moveaxis(unit, -1, 0))
        return inside if self.within is None else inside & self.within.contains(points)

    def moved(self, turn: Floats, shift: ArrayLike = (0, 0, 0)) -> Self:
        """Return the solid after the rotation `turn` (3, 3) about the origin, and then a shift."""
        return replace(
            self,
            centre=turn @ self.middle + shift,
            axes=self.axes @ turn.T,
            within=self.within and self.within.moved(turn, shift),
        )

    @property
    def volume_px3(self) -> float:
        """Exact, like the centroid and the extent, or to about 1% if it is cut by `within`."""
        if self.within is None:
            return _UNIT_VOLUMES[self.form] * float(self.halves.prod())
        return len(self._samples) * float((2 * self.halves / self._cells).prod())

    @property
    def centroid(self) -> Floats:
        if self.within is None:
            return self.from_unit(np.array([0, 0, -0.5 * (self.form == "pyramid")]))
        return self._samples.mean(axis=0)

    @property
    def extent_px(self) -> float:
        """The greatest distance between two of its points."""
        if self.within is not None:
            return float(pdist(self._samples[ConvexHull(self._samples).vertices]).max())
        a, b, c = self.halves
        return {
            "ellipsoid": 2 * max(a, b, c),
            "box": 2 * math.hypot(a, b, c),
            "cylinder": 2 * math.hypot(max(a, b), c),
            "pyramid": max(2 * math.hypot(a, b), math.hypot(a, b, 2 * c)),
        }[self.form]

    @property
    def _cells(self) -> Floats:
        return np.ceil(self.halves * np.cbrt(2e5 / self.halves.prod()))

    @cached_property
    def _samples(self) -> Floats:
        steps = [(2 * np.arange(count) + 1) / count - 1 for count in self._cells]
        points = self.from_unit(np.stack(np.meshgrid(*steps), axis=-1).reshape(-1, 3))
        return points[self.contains(points)]

    def add_chords(
        self, out: Floats, geometry: Geometry, weight: float = 1.0, rays: int | None = None
    ) -> None:
        """Add `weight` times each pixel's path length through it to `out` (views, rows, columns).

        A pixel is the mean of 1, 5, 13 or 34 `rays`; by default, of more the thinner the solid.
        """
        thinnest = self.halves.min()
        rays = rays or (1 if thinnest >= 8 else 5 if thinnest >= 2.5 else 13)
        # A Fibonacci lattice gives each ray its own offset along both of the detector's axes.
        steps = np.arange(rays)[:, None] * [1, round(rays * (math.sqrt(5) - 1) / 2)]
        offsets = (steps % rays + 0.5) / rays - 0.5
        spans = [
            np.clip([np.ceil(at.min(axis=0) - 0.5), np.floor(at.max(axis=0) + 1.5)], 0, size)
            for at, size in zip(geometry.project(self.corners), out.shape[:0:-1], strict=True)
        ]
        windows = np.concatenate(spans).T.astype(np.int64, order="C")
        solids = [self] if self.within is None else [self, self.within]
        beam = _beam(geometry)
        local = np.stack([solid._to_unit(beam) for solid in solids], axis=1)
        forms = np.array([FORMS.index(solid.form) for solid in solids])

        def add(views: slice) -> None:
            add_chords(
                out[views], windows[views], forms, local[views], beam[0, 3:], offsets, weight / rays
            )

        work = 20 * rays * np.prod([stop - first for first, stop in spans], axis=0).sum()
        run_in_blocks(add, geometry.views, 16 if work > 4e6 else geometry.views, work)

    def _to_unit(self, beam: Floats) -> Floats:
        return (beam - np.eye(6, 1) * self.middle) @ self.axes.T / self.halves


def inside_unit(form: str, u: Floats, v: Floats, w: Floats) -> Mask:
    """Say which points, in units of a solid's half-axes, lie inside it."""
    if form == "ellipsoid":
        return u * u + v * v + w * w <= 1
    if form == "cylinder":
        return (u * u + v * v <= 1) & (abs(w) <= 1)
    widest = 1 if form == "box" else (1 - w) / 2
    return (abs(w) <= 1) & (np.maximum(abs(u), abs(v)) <= widest)


@lru_cache(maxsize=8)
def _beam(geometry: Geometry) -> Floats:
    """(views, 6, 3): pixel (0, 0)'s point, its steps by column and by row, and so its direction.

    Directions are scaled to advance 1 px in depth, which makes them linear across the detector.
    """
    points, directions = geometry.rays(0, [0, 1], [0, 1])
    cos, sin = geometry.normals[0]
    directions = directions / (directions @ [-sin, cos, 0])[..., None]
    first = np.array(
        [
            each
            for corner in (points, directions)
            for each in (corner[0, 0], corner[0, 1] - corner[0, 0], corner[1, 0] - corner[0, 0])
        ]
    )
    turns = np.exp(1j * (geometry.angles_rad - geometry.angles_rad[0]))[:, None]
    plane = (first[:, 0] + 1j * first[:, 1]) * turns
    return np.stack([plane.real, plane.imag, np.broadcast_to(first[:, 2], plane.shape)], axis=-1)


def random_axes(rng: np.random.Generator) -> Floats:
    """Draw a rotation (3, 3), each as likely as any other."""
    return Rotation.from_quat(rng.standard_normal(4)).as_matrix()


def about_z(angle_rad: float) -> Floats:
    """Return the rotation (3, 3) that turns points anticlockwise about the z axis."""
    return Rotation.from_rotvec([0, 0, angle_rad]).as_matrix()


def voxels_about(solid: Solid, shape: tuple[int, ...]) -> tuple[tuple[slice, ...], Floats]:
    """Return the window of a volume (z, y, x) about the axis that holds a solid, and its points."""
    grid, corners = Grid.centred(*shape[1:]), solid.corners
    rows, columns = grid.window(corners[:, :2])
    low, high = np.clip([corners[:, 2].min(), corners[:, 2].max() + 2], 0, shape[0]).astype(int)
    near, z = grid.crop(rows, columns), np.arange(low, high)[:, None, None]
    return (slice(low, high), rows, columns), np.stack(np.broadcast_arrays(near.x, near.y, z), -1)


def project_solids(solids: Iterable[tuple[Solid, float]], geometry: Geometry, rows: int) -> Floats:
    """Return the line integrals of solids in a parallel, a fan or a cone beam.

    Args:
        solids: Each solid, with the attenuation per px that it adds. A void adds a negative one.
        geometry: The views and the detector.
        rows: The detector's height.

    Returns:
        float32 (views, rows, columns).

    Example:
        >>> from sinospect.tomography.geometry import ParallelBeam
        >>> ball = Solid.ball((0, 0, 10), radius=9)
        >>> round(float(project_solids([(ball, 0.5)], ParallelBeam.evenly(4, 21), 21).max()), 3)
        9.0
    """
    out = np.zeros((geometry.views, rows, geometry.columns), dtype=np.float32)
    for solid, attenuation in solids:
        solid.add_chords(out, geometry, attenuation)
    return out
