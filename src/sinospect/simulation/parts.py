"""Realistic parts: the wide family that the packaged model learns from, and the parts test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sinospect.arrays import Floats
from sinospect.defects.shapes import Ellipse, add_ellipses
from sinospect.ranges import check_fields
from sinospect.simulation.flaws import (
    STYLE_ODDS,
    STYLES,
    FreeSpace,
    bundle,
    honeycomb,
    random_shape,
)
from sinospect.simulation.hosts import Region, Rng, plain_host, random_host
from sinospect.simulation.physics import PLAIN_INSTRUMENT, Physics
from sinospect.simulation.sample import (
    CONTRASTS,
    COUNTS,
    PHOTONS,
    RADII_PX,
    Exposure,
    Flaw,
    Sample,
    label,
    log_uniform,
    sometimes,
)
from sinospect.tomography.geometry import ParallelBeam

_ATTEMPTS = 8
_PAIRS = ("defects", "radius_px", "photons")
_RANGES = {"defects": COUNTS, "radius_px": RADII_PX, "photons": PHOTONS}


def line_integrals(host: Sequence[Region], flaws: Sequence[Flaw], geometry: ParallelBeam) -> Floats:
    """Return the exact line integrals of a host with its defects."""
    integrals = np.zeros(geometry.shape, dtype=np.float32)
    for region in host:
        region.shape.add_chords(integrals, geometry, region.added)
    for flaw in flaws:
        flaw.shape.add_chords(integrals, geometry, flaw.contrast)
    return integrals


@dataclass(frozen=True, kw_only=True)
class PlainParts:
    """An ellipse or a square of one material, with elliptical defects: the parts test.

    `contrast` scales the attenuation that each defect adds or takes away.
    """

    defects: tuple[int, int] = (0, 8)
    radius_px: tuple[float, float] = (5, 28)
    photons: float | None = 50_000
    contrast: float = 1.0

    def __post_init__(self) -> None:
        check_fields(self, _PAIRS, contrast=CONTRASTS, **_RANGES)

    def __call__(self, rng: Rng, geometry: ParallelBeam, name: str = "") -> Sample:
        host = plain_host(rng)
        space = FreeSpace.inside(host, 256)
        flaws = []
        for _ in range(rng.integers(self.defects[0], self.defects[1] + 1)):
            radius, stretch = rng.uniform(*self.radius_px), np.sqrt(rng.uniform(1, 1.8))
            contrast = -1.0 if rng.random() < 0.5 else rng.uniform(2, 4) - 1
            for x, y in space.spots(rng, 200):
                shape = Ellipse(x, y, radius * stretch, radius / stretch, rng.uniform(0, np.pi))
                if space.levels_under(shape, gap=2)[0] > 0:
                    space.occupy(shape)
                    flaws.append(Flaw(shape, contrast * self.contrast))
                    break
        physics = replace(PLAIN_INSTRUMENT, photons=self.photons)
        exposure = Exposure(line_integrals(host, flaws, geometry) / 250, physics)
        return label(exposure.measure(rng), geometry, flaws, name, 1 / 250, exposure)


@dataclass(frozen=True, kw_only=True)
class VariedParts:
    """Hosts of every build, defects of every shape, and a different instrument each time."""

    defects: tuple[int, int] = (0, 12)
    radius_px: tuple[float, float] = (3, 60)
    photons: tuple[float, float] = (2e3, 1e6)

    def __post_init__(self) -> None:
        check_fields(self, _PAIRS, **_RANGES)

    def __call__(self, rng: Rng, geometry: ParallelBeam, name: str = "") -> Sample:
        field_radius = (geometry.columns - 1) / 2
        while True:
            host = random_host(rng, field_radius)
            space = FreeSpace.inside(host, field_radius)
            if space.area_px2 > 1000:  # a wide tube can lie wholly out of view
                break
        # The rotation centre is never known exactly.
        error = rng.normal(0, 0.5) if rng.random() < 0.25 else 0.0
        actual = replace(geometry, center=geometry.center + error)
        texture = _texture(rng, space, actual)
        flaws = self._flaws(rng, host, space)
        integrals = np.maximum(line_integrals(host, flaws, actual) + texture, 0)
        unit = log_uniform(rng, 0.5, 4) / max(float(integrals.max()), 1e-6)
        sinogram = self._instrument(rng).measure(integrals * unit, rng)
        # Without a flat, the open beam is a guess, uneven and drifting.
        if rng.random() < 0.3:
            across = np.linspace(-1, 1, geometry.columns)
            sinogram += np.polyval(rng.normal(0, 0.015, 3), across)
            sinogram += rng.normal(0, rng.uniform(0, 0.01), (geometry.views, 1))
        if rng.random() < 0.5:
            sinogram -= max(0.0, float(sinogram[:, [0, -1]].mean(axis=1).min())) * rng.random()
        return label(sinogram, geometry, flaws, name, unit)

    def _flaws(self, rng: Rng, host: list[Region], space: FreeSpace) -> list[Flaw]:
        count = int(rng.integers(self.defects[0], self.defects[1] + 1))
        count = count if rng.random() < 0.6 else max(self.defects[0], count // 4)
        body = host[0].shape
        if len(host) == 1 and isinstance(body, Ellipse) and count > 1 and rng.random() < 0.2:
            cells = honeycomb(rng, body, count)
            return [Flaw(cell, -1.0) for cell in cells] if body.a < 255 else []

        largest = self.radius_px[1] if rng.random() < 0.5 else sum(self.radius_px) / 2
        typical = log_uniform(rng, self.radius_px[0], largest)
        alike, one_style = rng.random() < 0.3, rng.random() < 0.4
        style = rng.choice(STYLES, p=STYLE_ODDS)
        faint = 0 < host[-1].level < 0.2
        void_odds = 0 if faint else rng.choice([0, 0.5, 1], p=[0.2, 0.5, 0.3])
        density = log_uniform(rng, 3, 30) if faint or rng.random() < 0.15 else 1.0
        if count > 2 and rng.random() < (0.3 if faint else 0.05):
            added = -1.0 if rng.random() < void_odds else density * log_uniform(rng, 0.5, 4)
            return [
                Flaw(rod, added * level)
                for rod, level in bundle(rng, space, count, np.clip(typical, 7, 35))
            ]
        flaws = []
        for _ in range(count):
            radius = typical if alike else log_uniform(rng, self.radius_px[0], largest)
            style = style if one_style else rng.choice(STYLES, p=STYLE_ODDS)
            void = rng.random() < void_odds
            straddles = not void and rng.random() < 0.5
            spots = space.spots(rng, _ATTEMPTS)
            if rng.random() < 0.03:
                spots[0] = 0
            for x, y in spots:
                shape = random_shape(rng, style, x, y, radius)
                least, most = space.levels_under(shape, gap=3)
                if least > 0 and (straddles or least == most):
                    emptied = 1.0 if rng.random() < 0.8 else rng.uniform(0.3, 1)
                    added = -emptied if void else density * log_uniform(rng, 0.25, 4)
                    flaws.append(Flaw(shape, added * most))
                    space.occupy(shape)
                    break
                radius = max(0.9 * radius, self.radius_px[0])
        return flaws

    def _instrument(self, rng: Rng) -> Physics:
        return Physics(
            photons=sometimes(rng, 0.92, *self.photons) or None,
            blur_px=sometimes(rng, 0.75, 0.4, 1.8),
            hardening=sometimes(rng, 0.7, 0.02, 0.25),
            stripes=sometimes(rng, 0.5, 0.0005, 0.012),
            glare_px=sometimes(rng, 0.3, 0.4, 1.5),
            fringes=sometimes(rng, 0.1, 0.2, 1.5),
            scatter=sometimes(rng, 0.3, 0.003, 0.06),
            zingers=sometimes(rng, 0.12, 1e-5, 1e-3),
        )


def _texture(rng: Rng, space: FreeSpace, geometry: ParallelBeam) -> Floats:
    """Project a mottle of the host's material, too faint to count as defects."""
    integrals = np.zeros(geometry.shape, dtype=np.float32)
    if rng.random() < 0.35:
        size = log_uniform(rng, 4, 50)
        count = int(np.clip(1500 / size, 10, 150))
        spots = space.spots(rng, count)
        b = size * rng.uniform(0.5, 1, count)
        level = space.levels_under(Ellipse(spots[0, 0], spots[0, 1], 1, 1), gap=0)[0]
        weights = level * rng.uniform(0.02, 0.12) * rng.uniform(-1, 1, count)
        table = np.c_[spots, b * rng.uniform(1, 2, count), b, rng.uniform(0, np.pi, count), weights]
        add_ellipses(integrals, geometry.normals, geometry.center, table, rng.random() < 0.7)
    return integrals


def random_acquisition(rng: Rng, views: int, columns: int) -> ParallelBeam:
    """Draw the angles of a training scan for a network that reads `views` views.

    Complete scans, scans with few views and short arcs all occur.
    """
    style, start = rng.random(), rng.uniform(0, 180)
    arc = rng.uniform(40, 130) if style < 0.28 else 180.0
    if 0.28 <= style < 0.43 or style < 0.04:
        count = int(rng.integers(views // 4, views))
    else:
        count = int(rng.integers(views, 2 * views)) if rng.random() < 0.25 else 2 * views
    return ParallelBeam.evenly(count, columns, arc, start)
