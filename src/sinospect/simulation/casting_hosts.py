"""Sections of defect-free castings. None has an enclosed cavity or core: that is a defect."""

import numpy as np
from scipy.ndimage import gaussian_filter

from sinospect.arrays import Floats
from sinospect.defects.shapes import Polygon, Shape, as_points, rectangle
from sinospect.simulation.hosts import Region, Rng, blob, clip, corners, plain_host
from sinospect.simulation.sample import log_uniform

PROFILES = ("round", "angular", "irregular", "geared", "notched", "bored", "thin")
TEXTURES = ("mottle", "grain", "wood")
HOSTS = ("plain", *PROFILES, *TEXTURES, "layers", "halves", "shell", "pieces")
PLACED = ("small", "wide")
"""Hosts that are chosen for their size: far narrower than the detector, or wider than it."""

LEAST_OPENING_PX = 12
"""Anything narrower could be taken for a crack."""


def casting_host(rng: Rng, style: str, field_radius: float) -> list[Region]:
    """Draw a part in one of the `HOSTS` or `PLACED` styles, without its texture."""
    if style == "plain":
        return plain_host(rng, field_radius / 255.5)
    share = {"small": (0.2, 0.5), "wide": (1.05, 1.8)}.get(style, (0.55, 0.97))
    radius = max(field_radius * rng.uniform(*share), min(30, 0.9 * field_radius))
    room = 0.2 * field_radius if style == "wide" else 0.98 * field_radius - radius
    place = room * rng.random() * np.exp(2j * np.pi * rng.random())
    turn = np.exp(2j * np.pi * rng.random())
    profile = style if style in PROFILES else rng.choice(PROFILES[:3], p=[0.45, 0.3, 0.25])
    rim = profile_outline(rng, str(profile), radius)

    def placed(outline: np.ndarray) -> Shape:
        return Polygon(as_points(place + turn * outline))

    if style == "pieces":
        return [Region(placed(piece), level, level) for piece, level in _pieces(rng, radius)]
    regions = [Region(placed(rim), 1.0, 1.0)]
    for outline in _inner_outlines(rng, style, rim):
        level = log_uniform(rng, 0.4, 2.5)
        regions.append(Region(placed(outline), level - regions[-1].level, level))
    return regions


def profile_outline(rng: Rng, profile: str, radius: float) -> np.ndarray:
    """Return an anticlockwise outline within `radius` px of the origin, as complex numbers."""
    if profile == "round":
        circle = corners(rng, radius, 256, 0)
        return circle.real + 1j * circle.imag * (1 if rng.random() < 0.5 else rng.uniform(0.5, 1))
    if profile == "irregular":
        return blob(rng, radius, rng.uniform(0.08, 0.45), 96)
    if profile == "geared":
        teeth = int(np.clip(rng.integers(6, 28), 4, 0.9 * radius / LEAST_OPENING_PX + 4))
        return corners(rng, radius, 4 * teeth, 0) * np.tile(
            [1, 1, *[rng.uniform(0.78, 0.92)] * 2], teeth
        )
    if profile == "angular" and rng.random() < 0.5:
        return corners(rng, radius, int(rng.integers(3, 9)), rng.choice([0, 0.5]))
    slope = rng.uniform(0.45, np.pi / 4)
    a, b = radius * np.cos(slope), radius * np.sin(slope)
    if profile == "angular":
        return rectangle(0, 0, a, b).outline @ [1, 1j]
    wall = min(rng.uniform(6, 28), 0.4 * b)
    if profile == "thin" and rng.random() < 0.5:
        ring = np.exp(1j * np.linspace(-1, 1, 160) * rng.uniform(1.6, 2.7))
        return np.concatenate([radius * ring, (radius - wall) * ring[::-1]])
    cut = _cut(rng, profile, a, b, wall)
    return np.concatenate([[-a + 1j * b, -a - 1j * b, a - 1j * b, a + 1j * b], cut])


def _cut(rng: Rng, profile: str, a: float, b: float, wall: float) -> np.ndarray:
    """Return an opening in the top side of the block with half-sides a and b, from the right."""
    if profile == "bored":
        bore = rng.uniform(0.35, 0.7) * b
        half_angle = rng.uniform(0.65, 1.3)
        arc = bore * np.exp(1j * np.linspace(np.pi / 2 - half_angle, half_angle - 1.5 * np.pi, 64))
        return arc + rng.uniform(-0.8, 0.8) * (a - bore) + 1j * (b - arc[0].imag)
    if profile == "thin":
        half, middle, depth = a - wall, 0.0, 2 * b - wall
    else:
        half = min(max(rng.uniform(0.08, 0.5) * a, LEAST_OPENING_PX / 2), 0.7 * a)
        middle = rng.uniform(-0.8, 0.8) * (a - half)
        depth = min(rng.uniform(0.3, 1.5) * b, 5 * half)
    floor = half * (1 if profile == "thin" or rng.random() < 0.6 else rng.uniform(0.4, 1))
    return middle + 1j * b + np.array([half, floor - 1j * depth, -floor - 1j * depth, -half])


def _inner_outlines(rng: Rng, style: str, rim: np.ndarray) -> list[np.ndarray]:
    """Return where the material changes. Each outline lies within the one before."""
    if style == "shell":
        return [rim * rng.uniform(0.88, 0.97)]
    if style not in ("layers", "halves"):
        return []
    normal, cuts = np.exp(2j * np.pi * rng.random()), 1 if style == "halves" else rng.integers(2, 5)
    heights = (rim * np.conj(normal)).real
    shares = (np.arange(cuts, 0, -1) + rng.uniform(-0.25, 0.25, cuts)) / (cuts + 1)
    return [clip(rim, normal, heights.min() + share * np.ptp(heights)) for share in shares]


def _pieces(rng: Rng, radius: float) -> list[tuple[np.ndarray, float]]:
    """Stand two to four parts in a ring, well apart, each with its attenuation."""
    count = int(rng.integers(2, 5))
    ring = radius / (1 + np.sin(np.pi / count))
    largest = max(radius - ring - LEAST_OPENING_PX / 2, 0.5 * (radius - ring))
    return [
        (
            middle + profile_outline(rng, rng.choice(PROFILES[:3]), largest * rng.uniform(0.7, 1)),
            1.0 if rng.random() < 0.5 else log_uniform(rng, 0.4, 2.5),
        )
        for middle in corners(rng, ring, count, 0)
    ]


def texture(rng: Rng, style: str, shape: tuple[int, ...]) -> Floats:
    """Return the relative departure of a material from its mean, on an image or a volume."""
    if style == "grain":
        return rng.uniform(0.02, 0.08) * _random_field(rng, shape, rng.uniform(0.7, 2))
    if style == "mottle":
        return rng.uniform(0.003, 0.015) * _random_field(rng, shape, log_uniform(rng, 5, 25))
    *_, rows, columns = np.indices(shape, sparse=True)
    pith = shape[-1] * (0.5 + rng.normal(0, 0.25, 2))
    age = np.hypot(rows - pith[0], (columns - pith[1]) * rng.uniform(0.8, 1.2))
    age = (age + rng.uniform(0.3, 2) * _random_field(rng, shape, 30)) / rng.uniform(6, 20)
    phase = 2 * np.pi * age + 2 * np.sin(rng.uniform(0.5, 1.2) * age)
    rings = np.sin(phase) + rng.uniform(0, 0.4) * np.sin(2 * phase)
    return (rng.uniform(0.04, 0.2) * rings).astype(np.float32)


def _random_field(rng: Rng, shape: tuple[int, ...], sigma: float) -> Floats:
    field = gaussian_filter(rng.standard_normal(shape, dtype=np.float32), sigma, mode="wrap")
    return (field - field.mean()) / field.std()
