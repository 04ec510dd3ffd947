"""Defect-free parts, in which defects are then planted."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sinospect.defects.shapes import Ellipse, Polygon, Shape, as_points, rectangle
from sinospect.simulation.sample import log_uniform

Rng = np.random.Generator


@dataclass(frozen=True)
class Region:
    """A shape that adds `added` to the attenuation under it, which makes `level`."""

    shape: Shape
    added: float
    level: float


def blob(rng: Rng, radius: float, roughness: float, vertices: int = 64) -> np.ndarray:
    """Return a smooth, irregular outline about the origin, as complex numbers."""
    turn = np.linspace(0, 2 * np.pi, vertices, endpoint=False)
    order = np.arange(2, 2 + rng.integers(2, vertices // 6))[:, None]
    waves = np.cos(order * turn + rng.uniform(0, 2 * np.pi, order.shape))
    rim = np.exp(roughness * (rng.standard_normal(order.shape) / order * waves).sum(axis=0))
    return radius / rim.max() * rim * np.exp(1j * turn)


def corners(rng: Rng, radius: float, count: int, jitter: float) -> np.ndarray:
    """Return a polygon with its corners on a circle about the origin, as complex numbers."""
    turn = (np.arange(count) + jitter * rng.uniform(-0.5, 0.5, count)) * 2 * np.pi / count
    return radius * np.exp(1j * turn)


def _angular(rng: Rng, radius: float, nests: bool) -> np.ndarray:
    style = rng.integers(4 if nests else 5)
    if style < 2:
        slope = np.pi / 4 if style == 0 else rng.uniform(0.25, np.pi / 4)
        return rectangle(0, 0, radius * np.cos(slope), radius * np.sin(slope)).outline @ [1, 1j]
    if style == 2:
        return corners(rng, radius, int(rng.integers(3, 9)), rng.choice([0, 0.7]))
    if style == 3:
        teeth = int(rng.integers(5, 24))
        rim = np.tile([1, 1, *[rng.uniform(0.7, 0.92)] * 2], teeth)
        return corners(rng, radius, 4 * teeth, 0) * rim
    # A block with a notch in one side, which gives L, U and slotted profiles.
    left, right = np.sort(rng.uniform(-0.95, 0.95, 2))
    floor = rng.uniform(-0.6, 0.8)
    if rng.random() < 0.4:
        x, y = [-1, 1, 1, left, left, -1], [-1, -1, floor, floor, 1, 1]
    else:
        x, y = [-1, 1, 1, right, right, left, left, -1], [-1, -1, 1, 1, floor, floor, 1, 1]
    return (np.array(x) + 1j * np.array(y) * rng.uniform(0.6, 1)) * radius / np.sqrt(2)


def _contour(rng: Rng, radius: float, x: float, y: float, nests: bool) -> Callable[[float], Shape]:
    """Draw an outline, and return a function that gives it shrunk by a factor.

    If it `nests`, each shrunk copy lies within the larger ones.
    """
    style, turn = rng.random(), rng.uniform(0, 2 * np.pi)
    if style < 0.42:
        ratio = 1.0 if rng.random() < 0.5 else rng.uniform(0.5, 1)
        return lambda factor: Ellipse(x, y, radius * factor, radius * ratio * factor, turn)
    roughness = rng.uniform(0.08, 0.6)
    rim = _angular(rng, radius, nests) if style < 0.72 else blob(rng, radius, roughness, 96)
    return lambda factor: Polygon(as_points(x + 1j * y + rim * factor * np.exp(1j * turn)))


def clip(outline: np.ndarray, normal: complex, offset: float) -> np.ndarray:
    """Keep the part of an outline (complex numbers) whose position along `normal` ≤ `offset`."""
    height = (outline * np.conj(normal)).real - offset
    following, next_height = np.roll(outline, -1), np.roll(height, -1)
    crosses = (height <= 0) != (next_height <= 0)
    cut = outline + (following - outline) * height / np.where(crosses, height - next_height, 1)
    return np.stack([outline, cut], axis=1)[np.stack([height <= 0, crosses], axis=1)]


def plain_host(rng: Rng, scale: float = 1.0) -> list[Region]:
    """Draw the ellipse or the square of the parts test, for 512 · `scale` columns."""
    turn, (b, a) = rng.uniform(0, np.pi), scale * np.sort(rng.uniform(180, 230, 2))
    side = scale * rng.uniform(160, 172)
    body = Ellipse(0, 0, a, b, turn) if rng.random() < 0.5 else rectangle(0, 0, side, side, turn)
    return [Region(body, 1.0, 1.0)]


def random_host(rng: Rng, field_radius: float) -> list[Region]:
    """Draw a part. Later regions lie within earlier ones, or apart from them."""
    size = rng.choice(3, p=[0.67, 0.23, 0.1])
    radius = field_radius * rng.uniform(*[(0.65, 0.98), (0.25, 0.65), (1.0, 2.2)][size])
    room = 0.2 * field_radius if size == 2 else 0.98 * field_radius - radius
    place = room * rng.random() ** 2 * np.exp(2j * np.pi * rng.random())
    style = rng.choice(
        ["solid", "hollow", "shells", "layers", "core", "can", "pieces"],
        p=[0.42, 0.1, 0.13, 0.1, 0.12, 0.06, 0.07],
    )
    contour = _contour(rng, radius, place.real, place.imag, style not in ("solid", "layers"))
    regions = [Region(contour(1.0), 1.0, 1.0)]

    def nest(shape: Shape, level: float) -> None:
        regions.append(Region(shape, level - regions[-1].level, level))

    # A bore or a core is larger than any defect, which is what tells them apart.
    smallest = 80 / np.sqrt(regions[0].shape.measure("void").area_px2 / np.pi)
    if style == "hollow" and smallest < 0.8:
        nest(contour(rng.uniform(smallest, 0.85)), 0.0)
    elif style == "shells" and smallest < 0.9:
        for factor in np.sort(rng.uniform(smallest, 0.98, rng.integers(1, 4)))[::-1]:
            nest(contour(factor), log_uniform(rng, 0.3, 2.5))
    elif style == "can" and smallest < 0.9:
        nest(contour(rng.uniform(0.93, 0.99)), log_uniform(rng, 0.01, 0.4))
    elif style == "layers":
        rim, normal = contour(1.0).outline @ [1, 1j], np.exp(2j * np.pi * rng.random())
        heights = (rim * np.conj(normal)).real
        for share in np.sort(rng.uniform(0.1, 0.9, rng.integers(1, 6)))[::-1]:
            rim = clip(rim, normal, heights.min() + share * np.ptp(heights))
            nest(Polygon(as_points(rim)), log_uniform(rng, 0.4, 2.5))
    elif style == "core" and smallest < 0.85:
        rim = contour(rng.uniform(max(smallest, 0.7), 0.95)).outline @ [1, 1j] - place
        dents = np.abs(blob(rng, 1.0, rng.uniform(0.05, 0.3)))
        rim = rim * np.interp(np.angle(rim), np.linspace(-np.pi, np.pi, len(dents)), dents)
        nest(Polygon(as_points(place + rim)), log_uniform(rng, 0.35, 2.5))
    elif style == "pieces":
        rim, normal = contour(1.0).outline @ [1, 1j], np.exp(2j * np.pi * rng.random())
        cut = (place * np.conj(normal)).real + rng.uniform(-0.2, 0.2) * radius
        gap, level = log_uniform(rng, 1, 30), log_uniform(rng, 0.4, 2.5)
        halves = [(clip(rim, normal, cut - gap), 1.0), (clip(rim, -normal, -cut - gap), level)]
        pieces = [Region(Polygon(as_points(r)), mu, mu) for r, mu in halves if len(r) > 2]
        return pieces or regions
    return regions
