"""Abdomen-like slices with one organ to be found, for when there are no labelled images."""

import cv2
import numpy as np

from sinospect.arrays import Floats, Mask


def organ_slice(
    rng: np.random.Generator, size: int = 512, thin: bool = False
) -> tuple[Floats, Mask]:
    """Return an 8-bit slice and its organ: lobed, shaded, veined, and touched by its neighbours.

    A `thin` organ is a curved band with tapered ends, which fills little of its box.
    """
    axis = np.linspace(-1, 1, size)
    plane = axis + 1j * axis[:, None]

    def blob(middle: complex, radius: float) -> Mask:
        offset = plane - middle
        angle, border = np.angle(offset), np.ones(plane.shape)
        for lobes, depth in ((2, 0.3), (3, 0.16), (4, 0.08), (5, 0.04)):
            border += rng.uniform(0, depth) * np.cos(lobes * angle + rng.uniform(0, 2 * np.pi))
        return np.abs(offset) < radius * border

    def beside(middle: complex, distance: float) -> complex:
        return complex(middle + distance * np.exp(2j * np.pi * rng.random()))

    middle, radius, level = beside(0, 0.25), rng.uniform(0.12, 0.34), rng.uniform(125, 190)
    organ, image = blob(middle, radius), np.full(plane.shape, 70.0)
    if thin:
        organ = _band(rng, (plane - middle) / radius)
    for _ in range(6):
        other = rng.uniform(0.3, 0.9) * radius
        apart = rng.choice([-1, -1, 1]) * rng.uniform(12, 55)
        image[blob(beside(middle, rng.uniform(1, 1.5) * (radius + other)), other)] = level + apart
    if thin and rng.random() < 0.6:  # what it curves round
        apart = rng.choice([-1, -1, 1]) * rng.uniform(25, 55)
        image[blob(middle, rng.uniform(0.4, 0.9) * radius)] = level + apart
    image[organ] = level + rng.uniform(-6, 6) * (plane - middle).real[organ] / radius
    for _ in range(4):
        vessel = blob(beside(middle, rng.uniform(0, 0.7) * radius), rng.uniform(0.04, 0.2) * radius)
        image[vessel & organ] += rng.uniform(-50, 50)
    image[(plane.real / 0.97) ** 2 + (plane.imag / 0.85) ** 2 > 1] = 0
    noisy = cv2.GaussianBlur(image + rng.normal(0, rng.uniform(10, 35), image.shape), (0, 0), 1)
    return np.clip(noisy, 0, 255).astype(np.uint8), organ


def _band(rng: np.random.Generator, plane: Floats) -> Mask:
    """Return an arc of 100° to 280° about the origin, of a radius near 1."""
    turned = plane * np.exp(2j * np.pi * rng.random())
    squeezed = (turned.real + 1j * turned.imag * rng.uniform(1, 1.4)) * np.exp(
        2j * np.pi * rng.random()
    )
    along = np.angle(squeezed) / np.deg2rad(rng.uniform(50, 140))
    half_width = rng.uniform(0.12, 0.3) * (1 + rng.uniform(-0.5, 0.5) * along)
    return np.abs(np.abs(squeezed) - 1.1) < half_width * (1 - along**2).clip(0) ** rng.uniform(
        0.25, 0.6
    )
