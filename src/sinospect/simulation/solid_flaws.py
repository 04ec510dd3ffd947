"""Placing each kind of defect in a host that is built of solids."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
from scipy.spatial.distance import cdist

from sinospect.arrays import Floats, Mask
from sinospect.defects import Defect, Kind
from sinospect.defects.shadows import measure_in_space
from sinospect.simulation.casting_flaws import GAP_PX
from sinospect.simulation.chords import FORMS
from sinospect.simulation.hosts import Rng
from sinospect.simulation.populations import Population
from sinospect.simulation.solid_hosts import Host, level_at
from sinospect.simulation.solids import SPHERE, Form, Solid, about_z, random_axes
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.geometry import Geometry

_MOST_FLAWS = 1500
_SPOTS = 20_000


@dataclass(frozen=True)
class SolidFlaw:
    """A defect in space. `contrast` is the attenuation that it adds."""

    solid: Solid
    contrast: float

    @property
    def kind(self) -> Kind:
        return "inclusion" if self.contrast > 0 else "void"

    @property
    def radius_px(self) -> float:
        """That of the ball of equal volume."""
        return self.measure().radius_px

    def measure(self, unit: float = 1.0) -> Defect:
        """Return its truth, in a scan whose values are `unit` times the line integrals."""
        solid, contrast = self.solid, self.contrast * unit
        return measure_in_space(
            self.kind, solid.surface, solid.centroid, solid.volume_px3, contrast
        )


@dataclass(frozen=True)
class Field:
    """The space that a detector with `rows` rows sees."""

    geometry: Geometry
    rows: int

    def radius_at(self, z: Floats) -> Floats:
        if isinstance(beam := self.geometry, ConeBeam):
            return beam.seen_radius(z)
        return min(beam.center, beam.columns - 1 - beam.center) * ((z >= 0) & (z <= self.rows - 1))

    @cached_property
    def radius(self) -> float:
        return float(self.radius_at(np.arange(self.rows)).max())

    @property
    def heights(self) -> tuple[float, float]:
        """The least and the greatest z at which it has its whole radius."""
        whole = np.flatnonzero(self.radius_at(np.arange(self.rows)) == self.radius)
        return float(whole[0]), float(whole[-1])

    def holds(self, points: Floats) -> Mask:
        return np.hypot(points[..., 0], points[..., 1]) < self.radius_at(points[..., 2])


class Bulk:
    """A host's material in view, and the `flaws` that it has been given so far."""

    def __init__(self, rng: Rng, host: Host, field: Field) -> None:
        self._rng, self._host, self._field = rng, host, field
        self.flaws: list[SolidFlaw] = []
        self._spheres = np.empty((0, 4))
        low, high = (-field.radius, -field.radius, 0), (field.radius, field.radius, field.rows - 1)
        points = rng.uniform(low, high, (_SPOTS, 3))
        self._spots = points[field.holds(points) & (level_at(host, points) > 0)]
        self.volume_px3 = len(self._spots) / _SPOTS * np.subtract(high, low).prod()

    def add(self, solid: Solid, contrast: float) -> None:
        self.flaws.append(SolidFlaw(solid, contrast))
        self._spheres = np.append(self._spheres, [[*solid.middle, _reach(solid)]], axis=0)

    def plant(self, population: Population) -> None:
        """Place a population's defects. One that finds no room is tried smaller, or left out."""
        rng, first = self._rng, len(self.flaws)
        layering = random_axes(rng) if rng.random() < 0.5 else np.eye(3)
        count = population.number(rng, self.volume_px3, dimensions=3)
        for sizes in population.sizes(rng, min(count, _MOST_FLAWS)):
            tries = (
                solid for size in sizes for solid in self._tries(population, size, layering, first)
            )
            for solid in tries:
                if self._apart(solid) and (level := self._level_under(solid)):
                    self.add(solid, level * population.contrast(rng))
                    break

    def _level_under(self, solid: Solid) -> float:
        """Return the attenuation about a solid that is in view and in one material, or else 0."""
        rim = solid.grown(GAP_PX).surface - solid.middle
        probes = solid.middle + np.concatenate([rim, 0.7 * rim, 0.35 * rim[::2]])
        levels = level_at(self._host, probes)
        if solid.within is not None:
            inside = solid.within.contains(probes)
            if levels[~inside].any() or not 0.3 < inside.mean() < 0.9:
                return 0.0
            probes, levels = probes[inside], levels[inside]
        fits = (levels == levels[0]).all() and self._field.holds(probes).all()
        return float(levels[0]) if fits else 0.0

    def _apart(self, solid: Solid) -> bool:
        gaps = np.linalg.norm(self._spheres[:, :3] - solid.middle, axis=1) - self._spheres[:, 3]
        near = (self.flaws[k].solid for k in np.flatnonzero(gaps < _reach(solid) + GAP_PX))
        return all(apart(solid, other) for other in near)

    def _tries(
        self, population: Population, radius: float, layering: Floats, first: int
    ) -> Iterator[Solid]:
        rng = self._rng
        spots = rng.choice(self._spots, 48) + rng.uniform(-0.5, 0.5, (48, 3))
        if population.place == "cluster" and len(self.flaws) > first:
            spread = 3 * population.radius_px[1] * np.linspace(0.3, 1, 48)[:, None]
            spots = self.flaws[first].solid.middle + spread * rng.standard_normal((48, 3))
        if population.place == "anywhere" and population.form == "ball":
            gaps = cdist(spots, self._spheres[:, :3]) - self._spheres[:, 3]
            spots = spots[(gaps >= radius + GAP_PX).all(axis=1)]
        for spot in islice(spots, 24):
            solid = _draw(rng, population, spot, radius, layering)
            if population.place in ("shallow", "surface"):
                yield from self._at_the_surface(solid, population)
            else:
                yield solid

    def _at_the_surface(self, solid: Solid, population: Population) -> Iterator[Solid]:
        """Slide a solid towards the air, until it is just under the surface or half out of it."""
        way = solid.axes[0] if population.place == "surface" else self._rng.choice(SPHERE)
        path = solid.middle + np.arange(0, 2 * self._field.radius, 0.25)[:, None] * way
        inner = path[: int((level_at(self._host, path) == 0).argmax())]
        if not len(inner):
            return
        if population.place == "surface":
            bodies = (body for body, added in self._host if added > 0 and body.contains(inner[-1]))
            longer = solid.halves * (2, 1, 1)
            yield replace(solid, centre=inner[-1], half_axes=longer, within=next(bodies))
            return
        reach = solid.halves[0] + self._rng.uniform(*population.depth_px)
        back = inner[::-1][: int(12 * reach)]
        covered = (level_at(self._host, back[:, None] + reach * SPHERE) > 0).all(axis=1)
        if covered.any():
            yield replace(solid, centre=back[covered.argmax()])


def _draw(rng: Rng, population: Population, at: Floats, radius: float, layering: Floats) -> Solid:
    """Draw a solid with the volume of a ball of `radius` px, or a flat one as long."""
    if population.form == "ball":
        return Solid.ball(at, radius)
    axes = random_axes(rng)
    if population.form in ("crack", "flat"):
        halves = radius, radius * rng.uniform(0.35, 0.8), rng.uniform(*population.opening_px) / 2
        turn = about_z(rng.uniform(0, 2 * np.pi))
        if population.form == "flat":
            return Solid("ellipsoid", at, halves, turn @ layering)
        return Solid("cylinder", at, halves, turn[[0, 2, 1]] if rng.random() < 0.5 else axes)
    form: Form = (
        rng.choice(FORMS, p=[0.55, 0.15, 0.2, 0.1]) if population.form == "any" else "ellipsoid"
    )
    most = 1.4 if population.form == "oval" else 2.2
    shape = Solid(form, at, rng.uniform(1, most, 3) ** (rng.random() < 0.7), axes)
    return replace(shape, half_axes=shape.halves * radius / SolidFlaw(shape, 1).radius_px)


def _reach(solid: Solid) -> float:
    """Return the radius of the ball about its middle that holds it."""
    return float(solid.halves.max() if solid.form == "ellipsoid" else np.linalg.norm(solid.halves))


def apart(solid: Solid, other: Solid) -> bool:
    """Say whether two solids are sure to have the least gap between them."""
    between = np.linalg.norm(solid.middle - other.middle) - _reach(solid) - _reach(other)
    return bool(between >= GAP_PX) or _outside(solid, other) or _outside(other, solid)


def _outside(solid: Solid, other: Solid) -> bool:
    """Say whether the ball about one solid keeps clear of the box about another."""
    beyond = np.maximum(abs(other.axes @ (solid.middle - other.middle)) - other.halves, 0)
    return bool(np.linalg.norm(beyond) >= _reach(solid) + GAP_PX)
