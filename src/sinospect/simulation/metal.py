"""Reconstructed slices of a titanium cuboid and a steel column, with their true labels."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.measure import points_in_poly

from sinospect.arrays import Floats, Ints, Mask
from sinospect.defects.shapes import Ellipse, Polygon, as_points, rectangle
from sinospect.ranges import check_fields
from sinospect.simulation.physics import Physics
from sinospect.tomography.backprojection import fbp
from sinospect.tomography.geometry import Grid, ParallelBeam
from sinospect.volumes.regions import AIR, MATERIAL, VOID

TABLE_2 = {
    "air": (0.3809, 0.0247),
    "hole": (0.5771, 0.0301),
    "middle": (0.6407, 0.0309),
    "rim": (0.6900, 0.0263),
}
"""The mean and the deviation of each region of the MRF paper's titanium cuboid."""


@dataclass(frozen=True, kw_only=True)
class MetalSlice:
    """`corners` marks the pixels near the part's corners."""

    image: Floats
    labels: Ints
    corners: Mask


def _holes(
    rng: np.random.Generator, part: Mask, radii: Floats, most_ratio: float, gap: float
) -> list[Ellipse]:
    """Place an ellipse of each radius, `gap` px from the surface and the others, if it fits."""
    grid, room = Grid.centred(*part.shape), ndimage.distance_transform_edt(part)
    holes = []
    for radius in sorted(radii, reverse=True):
        stretch = np.sqrt(rng.uniform(1, most_ratio))
        free = np.flatnonzero(room > radius * stretch + gap)
        if free.size:
            x, y = grid.to_points(divmod(rng.choice(free), grid.columns)[::-1]) + rng.random(2)
            holes.append(Ellipse(x, y, radius * stretch, radius / stretch, rng.uniform(0, np.pi)))
            room = np.minimum(room, np.hypot(grid.x - x, grid.y - y) - radius * stretch)
    return holes


def _inside(grid: Grid, shape: Ellipse | Polygon) -> Mask:
    mask, window = np.zeros(grid.shape, bool), grid.window(shape.outline, margin=1)
    part = grid.crop(*window)
    points = as_points(part.x + 1j * part.y).reshape(-1, 2)
    mask[window] = points_in_poly(points, shape.outline).reshape(part.shape)
    return mask


def _truth(grid: Grid, part: Mask, holes: list[Ellipse], corners: Floats) -> tuple[Ints, Mask]:
    labels = np.where(part, MATERIAL, AIR).astype(np.uint8)
    for hole in holes:
        labels[_inside(grid, hole)] = VOID
    near = [np.hypot(grid.x - x, grid.y - y) < 0.02 * grid.columns for x, y in corners]
    return labels, np.any(near, axis=0)


def table2_cuboid(rng: np.random.Generator, size: int = 1000, holes: int = 12) -> MetalSlice:
    """Draw the cuboid at Table 2's grey levels, blur it by σ = 1.5 px, and add Table 2's noise.

    The holes' radii run evenly from 6 to 32 px. The material brightens from middle to rim.
    """
    grid, half = Grid.centred(size, size), 0.33 * size
    outline = rectangle(0, 0, half, half, rng.uniform(0, np.pi / 2))
    part = _inside(grid, outline)
    placed = _holes(rng, part, np.linspace(6, 32, holes), most_ratio=1, gap=12)
    labels, corners = _truth(grid, part, placed, outline.outline)
    outward = np.minimum(np.hypot(grid.x, grid.y) / half, 1) ** 2
    mean, deviation = (
        np.choose(labels, [air, middle + (rim - middle) * outward, hole])
        for air, hole, middle, rim in zip(*TABLE_2.values(), strict=True)
    )
    image = ndimage.gaussian_filter(mean, 1.5) + deviation * rng.standard_normal(grid.shape)
    return MetalSlice(image=image.astype(np.float32), labels=labels, corners=corners)


@dataclass(frozen=True, kw_only=True)
class MetalScan:
    """A part, scanned with beam hardening, scatter and photon noise, and reconstructed by FBP.

    `form` is "cuboid", with round holes, or "column", a quarter circle with oval voids.
    `thickness` is the line integral across half the image. `scatter` is the share of each
    pixel's counts that is spread over a twentieth of the detector, and `fill` the share of the
    material's attenuation that holes appear to have.
    """

    form: str
    thickness: float
    hardening: float
    scatter: float
    fill: float
    photons: float

    def __post_init__(self) -> None:
        shares = 0.0, 1.0
        check_fields(
            self, thickness=(1e-3, 100.0), scatter=shares, fill=shares, photons=(1.0, 1e15)
        )

    def __call__(self, rng: np.random.Generator, size: int, holes: int = 12) -> MetalSlice:
        grid, turn = Grid.centred(size, size), rng.uniform(0, 2 * np.pi)
        if self.form == "cuboid":
            outline = rectangle(0, 0, 0.3 * size, 0.3 * size, turn)
            corners, ratio = outline.outline, 1.0
        else:
            quarter = np.r_[0, np.exp(0.5j * np.pi * np.linspace(0, 1, 40))] - (0.45 + 0.45j)
            outline = Polygon(as_points(0.6 * size * quarter * np.exp(1j * turn)))
            corners, ratio = outline.outline[[0, 1, -1]], 2.5
        part = _inside(grid, outline)
        placed = _holes(rng, part, size * np.linspace(0.006, 0.032, holes), ratio, gap=8)
        geometry = ParallelBeam.evenly(size, size)
        paths = np.zeros(geometry.shape, np.float32)
        outline.add_chords(paths, geometry)
        for hole in placed:
            hole.add_chords(paths, geometry, self.fill - 1)
        physics = Physics(blur_px=1.0, hardening=self.hardening)
        primary = np.exp(-physics.measure(paths * 2 * self.thickness / size, rng))
        haze = ndimage.gaussian_filter1d(primary, size / 20, axis=1, mode="nearest")
        detected = -np.log(primary + self.scatter * (haze - primary))
        measured = Physics(photons=self.photons).measure(detected, rng)
        labels, near_corners = _truth(grid, part, placed, corners)
        image = fbp(measured, geometry, blur=0.6) * (size / 2 / self.thickness)
        return MetalSlice(image=image, labels=labels, corners=near_corners)
