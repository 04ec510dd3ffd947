"""Defect-free castings in space, built of solids."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from sinospect.arrays import Floats
from sinospect.simulation.casting_hosts import LEAST_OPENING_PX, TEXTURES
from sinospect.simulation.hosts import Rng
from sinospect.simulation.sample import log_uniform
from sinospect.simulation.solids import Solid, about_z

SOLID_HOSTS = (
    *("rod", "bar", "block", "bored", "pinned", "flange", "stepped", "lobed", "halves", "pieces"),
    *TEXTURES,
)

Host = Sequence[tuple[Solid, float]]
"""Solids, each with the attenuation that it adds."""

_ALONG_X = np.roll(np.eye(3), -1, axis=0)


def level_at(host: Host, points: Floats) -> Floats:
    """Return a host's attenuation at points (..., 3)."""
    return np.round(np.sum([added * solid.contains(points) for solid, added in host], axis=0), 9)


def solid_host(rng: Rng, style: str, field_radius: float, seen: tuple[float, float]) -> Host:
    """Draw a part in one of the `SOLID_HOSTS` styles, without its texture or its pin.

    Rods and bars are endless. The others lie within the heights `seen`, so that the scan shows
    their faces and the mouth of every bore.
    """
    radius = field_radius * rng.uniform(0.7, 0.95)
    height = min((seen[1] - seen[0]) / 2 * rng.uniform(0.7, 0.88), 1.2 * radius)
    tilt = np.eye(3)
    if style in ("block", "bored", "pinned", "flange", "stepped") and rng.random() < 0.4:
        tilt = Rotation.from_rotvec([rng.uniform(0, 0.1) * height / radius, 0, 0]).as_matrix()
        radius, height = radius - 0.1 * height**2 / radius, 0.95 * height
    shift = (0.98 * field_radius - radius) * rng.random() * about_z(rng.uniform(0, 7))[0]
    turn, middle = about_z(rng.uniform(0, 2 * np.pi)) @ tilt, [0, 0, sum(seen) / 2]
    solids = _build(rng, style, radius, height, endless=2 * (seen[1] - seen[0]) + field_radius)
    return [(solid.moved(turn, 0.5 * shift + middle), added) for solid, added in solids]


def _build(rng: Rng, style: str, radius: float, height: float, endless: float) -> Host:
    """Return a part about the origin, within `radius` of the z axis and `height` of z = 0."""
    slope = rng.uniform(0.55, np.pi / 4)
    a, b = radius * np.cos(slope), radius * np.sin(slope)
    block = Solid("box", (0, 0, 0), (a, b, height))
    rod = _upright(0, 0, radius, endless)
    match style:
        case "bar":
            return [(replace(block, half_axes=(a, b, endless)), 1.0)]
        case "block":
            return [(block, 1.0)]
        case "bored" | "pinned":
            return [(block, 1.0), *((bore, -1.0) for bore in _bores(rng, block))]
        case "flange":
            return _flange(rng, radius, height)
        case "stepped":
            steps = int(rng.integers(2, 4))
            half, radii = height / steps, radius * np.linspace(1, rng.uniform(0.4, 0.7), steps)
            middles = rng.choice([-1, 1]) * np.linspace(half - height, height - half, steps)
            return [(_upright(0, z, r, half), 1.0) for z, r in zip(middles, radii, strict=True)]
        case "lobed":
            one, other = (
                Solid("ellipsoid", (side * 0.3 * a, 0, 0), (0.7 * radius, width * radius, height))
                for side, width in ((-1, 0.8), (1, rng.uniform(0.45, 0.8)))
            )
            return [(one, 1.0), (other, 1.0), (replace(one, within=other), -1.0)]
        case "halves":
            side = Solid("box", (endless + rng.uniform(-0.3, 0.3) * radius, 0, 0), [endless] * 3)
            return [(rod, 1.0), (replace(rod, within=side), log_uniform(rng, 0.4, 2.5) - 1)]
        case "pieces":
            each = max(radius / 2 - LEAST_OPENING_PX / 4, radius / 4)
            levels = {-1: 1.0, 1: log_uniform(rng, 0.4, 2.5)}
            return [(_upright(k * (radius - each), 0, each, endless), levels[k]) for k in levels]
    return [(rod, 1.0)]


def _upright(x: float, z: float, radius: float, half_height: float) -> Solid:
    return Solid("cylinder", (x, 0, z), (radius, radius, half_height))


def _bores(rng: Rng, block: Solid) -> list[Solid]:
    """Drill one bore right through, a blind one from the top, and one from the side if it fits."""
    a, b, height = block.halves
    wide = max(rng.uniform(0.15, 0.25) * b, min(LEAST_OPENING_PX / 2, 0.3 * b))
    depth = rng.uniform(0.5, 1.3) * height
    bores = [
        Solid("cylinder", (-0.5 * a, 0.45 * b, 0), (wide, wide, height)),
        Solid("cylinder", (0.5 * a, 0.45 * b, height - depth / 2), (wide, wide, depth / 2)),
    ]
    if height > wide + 6:
        bores.append(Solid("cylinder", (0, -0.5 * b, 0), (wide, wide, a), _ALONG_X))
    return bores


def _flange(rng: Rng, radius: float, height: float) -> Host:
    plate, hub = rng.uniform(0.35, 0.6) * height, rng.uniform(0.42, 0.52) * radius
    bolt = _upright(0.76 * radius, plate - height, 0.13 * radius, plate)
    turns = np.linspace(0, 2 * np.pi, rng.integers(3, 7), endpoint=False)
    return [
        (_upright(0, plate - height, radius, plate), 1.0),
        (_upright(0, plate, hub, height - plate), 1.0),
        (_upright(0, 0, hub * rng.uniform(0.35, 0.6), height), -1.0),
        *((bolt.moved(about_z(turn)), -1.0) for turn in turns),
    ]


def pin(rng: Rng, block: Solid) -> Solid:
    """Return a pin that stands within a block, between its bores."""
    _, b, height = block.halves
    radius = rng.uniform(0.06, 0.12) * b
    centre = block.from_unit(np.array([0, 0.3, 0]))
    return Solid("cylinder", centre, (radius, radius, rng.uniform(0.4, 0.7) * height), block.axes)
