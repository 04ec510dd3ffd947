"""Designed parts, with bores, slots, pins and lattices: a good one, and copies with defects."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from sinospect.arrays import Floats
from sinospect.defects.defect import Defect, Kind
from sinospect.simulation.physics import Physics
from sinospect.simulation.solids import Solid, about_z, project_solids
from sinospect.tomography.geometry import Geometry

Design = Literal["plate", "flange", "lattice", "block"]
Feature = tuple[Solid, float]
"""A solid, and the attenuation that it adds, as a share of the material's."""

_ENDLESS = 4096.0
_PIN = 2.0


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DesignedPart:
    """A part for a detector of `rows` × `columns`. With one row, it is a slice at z = 0.

    The first of its `features` is its body. `flaws` are what it differs from its design by.
    """

    features: tuple[Feature, ...]
    flaws: tuple[Feature, ...] = ()
    rows: int
    columns: int

    @classmethod
    def draw(cls, design: Design, rng: np.random.Generator, rows: int, columns: int) -> Self:
        """Draw a good part, which stays in the field when it is shifted by 15 px in 512.

        A plate has eleven bores, slots and pins, and a block four bores and a pin. A flange is
        round, with six bores about a seventh. A lattice is a frame with a square grid of struts.
        """
        build = {"plate": _plate, "flange": _flange, "lattice": _lattice, "block": _block}[design]
        height = _ENDLESS if rows == 1 else 0.3 * rows
        features = build(rng, columns / 512, height)
        return cls(features=features, rows=rows, columns=columns).moved(0, (0, 0, (rows - 1) / 2))

    def moved(self, turn_rad: float, shift: ArrayLike) -> Self:
        features, flaws = (
            tuple((solid.moved(about_z(turn_rad), shift), added) for solid, added in each)
            for each in (self.features, self.flaws)
        )
        return replace(self, features=features, flaws=flaws)

    def placed(self, rng: np.random.Generator, across_px: float = 15, along_px: float = 3) -> Self:
        """Return the part at any turn, shifted by up to so much across the axis and along it."""
        shift = across_px * np.sqrt(rng.random()) * np.exp(2j * np.pi * rng.random())
        lift = rng.uniform(-along_px, along_px) * (self.rows > 1)
        return self.moved(rng.uniform(0, 2 * np.pi), (shift.real, shift.imag, lift))

    def varied(self, rng: np.random.Generator, most_px: float) -> Self:
        """Return the part with each surface off by up to `most_px`.

        Opposite faces move apart from each other, so a feature both shifts and changes its size.
        Bores and pins still end at the body's faces.
        """
        features: list[Feature] = []
        for solid, added in self.features:
            ends = rng.uniform(-most_px, most_px, (2, 3))
            growth, shift = ends.mean(axis=0), (ends[0] - ends[1]) / 2
            if solid.form == "cylinder":
                growth[1], shift[1] = growth[0], 0
                shift = shift @ about_z(rng.uniform(0, 2 * np.pi))
            solid = replace(
                solid,
                centre=solid.middle + shift @ solid.axes,
                half_axes=solid.halves + growth,
                within=features[0][0] if solid.within else None,
            )
            features.append((solid, added))
        return replace(self, features=tuple(features))

    def with_pores(
        self, rng: np.random.Generator, count: int, radius_px: tuple[float, float], gap: float = 2
    ) -> Self:
        """Return the part with round pores in its material, `gap` px or more from all else."""
        flaws, body = list(self.flaws), self.features[0][0]
        directions = rng.standard_normal((400, 3)) * (1, 1, self.rows > 1)
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        shells = directions * np.minimum(1, rng.uniform(0, 3, (400, 1)))
        for _ in range(count):
            radius = rng.uniform(*radius_px)
            for _ in range(2000):
                centre = body.from_unit(rng.uniform(-1, 1, 3) * (1, 1, self.rows > 1))
                centre[2] *= self.rows > 1
                points = centre + (radius + gap) * shells
                if np.all(sum(a * s.contains(points) for s, a in (*self.features, *flaws)) == 1):
                    pore = _upright("cylinder", centre[0], centre[1], radius, radius, _ENDLESS)
                    flaws.append((Solid.ball(centre, radius) if self.rows > 1 else pore, -1.0))
                    break
        return replace(self, flaws=tuple(flaws))

    def without(self, feature: int) -> Self:
        """Return the part with one of its features undone: a bore not drilled, or a strut lost."""
        solid, added = self.features[feature]
        return replace(self, flaws=(*self.flaws, (solid, -added)))

    @property
    def truth(self) -> tuple[Defect, ...]:
        """Each flaw, with the radius of the equal disc or ball."""
        defects = []
        for solid, added in self.flaws:
            kind: Kind = "void" if added < 0 else "inclusion"
            if self.rows == 1:
                x, y, z = *solid.middle[:2], 0.0
                radius = np.sqrt(
                    solid.halves[:2].prod() * (4 / np.pi if solid.form == "box" else 1)
                )
            else:
                (x, y, z), radius = solid.centroid, np.cbrt(solid.volume_px3 * 3 / (4 * np.pi))
            length, width = 2 * solid.halves[:2].max(), 2 * solid.halves[:2].min()
            defects.append(
                Defect(
                    kind=kind,
                    x_px=float(x),
                    y_px=float(y),
                    z_px=float(z),
                    radius_px=float(radius),
                    length_px=float(length),
                    width_px=float(width),
                )
            )
        return tuple(defects)

    def scan(
        self, geometry: Geometry, physics: Physics, rng: np.random.Generator, gain: float = 1.0
    ) -> Floats:
        """Return the measured line integrals: a sinogram, or (views, rows, columns).

        Half the detector's width of material attenuates by about e, or `gain` times that.
        """
        solids = (*self.features, *self.flaws)
        paths = project_solids(solids, geometry, self.rows)
        paths *= gain * 512 / (250 * self.columns)
        return physics.measure(paths[:, 0] if self.rows == 1 else paths, rng)


def _upright(
    form: Literal["box", "cylinder"],
    x: float,
    y: float,
    a: float,
    b: float,
    c: float,
    turn: float = 0,
) -> Solid:
    return Solid(form, (x, y, 0), (a, b, c), about_z(turn).T)


def _scattered(
    rng: np.random.Generator, body: Solid, sizes: list[tuple[float, float, float]], gap: float
) -> tuple[Feature, ...]:
    """Place features of (half-length, half-width, attenuation) in a box, `gap` px apart."""
    taken: list[tuple[Floats, float]] = []
    features = [(body, 1.0)]
    for a, b, added in sizes:
        reach = a if a == b else np.hypot(a, b)
        while True:
            place = rng.uniform(-1, 1, 2) * (body.halves[:2] - reach - gap)
            if all(np.linalg.norm(place - other) > reach + far + gap for other, far in taken):
                break
        taken.append((place, reach))
        solid = _upright(
            "cylinder" if a == b else "box",
            place[0],
            place[1],
            a,
            b,
            body.halves[2] + 4,
            rng.uniform(0, np.pi),
        )
        features.append((replace(solid, within=body), added))
    return tuple(features)


def _plate(rng: np.random.Generator, scale: float, height: float) -> tuple[Feature, ...]:
    a, b = rng.uniform((165, 125), (180, 150)) * scale
    body = _upright("box", 0, 0, a, b, height)
    slots = [(long, wide, -1.0) for long, wide in rng.uniform((22, 5), (36, 9), (3, 2)) * scale]
    bores = [(radius, radius, -1.0) for radius in rng.uniform(8, 24, 6) * scale]
    pins = [(radius, radius, _PIN) for radius in rng.uniform(6, 12, 2) * scale]
    return _scattered(rng, body, slots + bores + pins, 8 * scale)


def _block(rng: np.random.Generator, scale: float, height: float) -> tuple[Feature, ...]:
    a, b = rng.uniform((140, 110), (160, 130)) * scale
    body = _upright("box", 0, 0, a, b, height)
    bores = [(radius, radius, -1.0) for radius in rng.uniform(14, 28, 3) * scale]
    *features, (last, _) = _scattered(
        rng, body, [*bores, (12 * scale, 12 * scale, _PIN), (20 * scale,) * 3], 12 * scale
    )
    # The last bore is blind: it enters at one face, and ends in the middle.
    lifted = last.middle + np.array([0, 0, (height + 4) * (height < _ENDLESS)])
    return *features, (replace(last, centre=lifted), -1.0)


def _flange(rng: np.random.Generator, scale: float, height: float) -> tuple[Feature, ...]:
    outer, middle, bolt = rng.uniform((200, 40, 14), (225, 60, 20)) * scale
    body = _upright("cylinder", 0, 0, outer, outer, height)
    places = [(0j, middle), *((0.7 * outer * np.exp(1j * np.pi * k / 3), bolt) for k in range(6))]
    bores = [_upright("cylinder", at.real, at.imag, r, r, height + 4) for at, r in places]
    return (body, 1.0), *((replace(bore, within=body), -1.0) for bore in bores)


def _lattice(rng: np.random.Generator, scale: float, height: float) -> tuple[Feature, ...]:
    """The frame is a box less a smaller one. Nodes and then the struts between them follow."""
    pitch, half = rng.uniform((46, 3), (54, 4)) * scale
    frame = [(3 * pitch + 2 * half, 1.0), (3 * pitch - half, -1.0)]
    nodes, between = np.arange(-2, 3) * pitch, (np.arange(-3, 3) + 0.5) * pitch
    features = [(_upright("box", 0, 0, side, side, height), added) for side, added in frame]
    features += [(_upright("box", x, y, half, half, height), 1.0) for x in nodes for y in nodes]
    for along in between:
        for across in nodes:
            for x, y, turn in ((along, across, 0), (across, along, np.pi / 2)):
                features.append((_upright("box", x, y, pitch / 2 - half, half, height, turn), 1.0))
    return tuple(features)
