"""Slices of castings and printed parts, with every kind of defect that they really have."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, TypeVar

import numpy as np

from sinospect.arrays import Floats
from sinospect.errors import InputError
from sinospect.ranges import check_fields
from sinospect.simulation.casting_flaws import Section, plant
from sinospect.simulation.casting_hosts import HOSTS, PLACED, TEXTURES, casting_host, texture
from sinospect.simulation.hosts import Rng
from sinospect.simulation.physics import PLAIN_INSTRUMENT, Physics
from sinospect.simulation.populations import POPULATIONS, Population
from sinospect.simulation.sample import (
    COUNTS,
    RADII_PX,
    Exposure,
    Flaw,
    Sample,
    label,
    log_uniform,
    sometimes,
)
from sinospect.simulation.solid_flaws import SolidFlaw
from sinospect.simulation.strips import add_strips
from sinospect.tomography.geometry import ParallelBeam
from sinospect.tomography.outlines import paint
from sinospect.tomography.projection import project

AnyFlaw = TypeVar("AnyFlaw", Flaw, SolidFlaw)

_ABOVE_TEXTURE = 6
"""A defect's least contrast, in deviations of its host's texture."""


@dataclass(frozen=True, kw_only=True)
class Foundry:
    """What castings in 2D and in 3D share: the choice of host, defects and instrument."""

    HOSTS: ClassVar[tuple[str, ...]]

    kinds: tuple[str, ...] = tuple(POPULATIONS)
    hosts: tuple[str, ...] = ()
    instrument: Literal["plain", "varied"] | Physics = "varied"
    defects: tuple[int, int] | None = None
    radius_px: tuple[float, float] | None = None
    contrast: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        pairs = {"defects": COUNTS, "radius_px": RADII_PX, "contrast": (1e-6, 1.0)}
        check_fields(self, pairs, **pairs)
        for what, chosen, known in (
            ("kinds", self.kinds or ["nothing"], POPULATIONS),
            ("hosts", self.hosts, self.HOSTS),
            ("instrument", [self.instrument], ("plain", "varied")),
        ):
            for name in chosen:
                if not isinstance(name, Physics) and name not in known:
                    raise InputError(f"choose the {what} from {', '.join(known)}, not {name!r}")

    def _host_style(self, rng: Rng) -> str:
        return str(rng.choice(self.hosts or self.HOSTS))

    def _populations(self, rng: Rng, columns: int) -> list[Population]:
        """Draw one of the kinds, and half the time a second."""
        chosen = list(rng.choice(self.kinds, rng.integers(1, 3)))
        if chosen[0] == "none" or (self.defects and not self.defects[1]):
            return []
        return [self._adjusted(kind, columns) for kind in POPULATIONS if kind in chosen]

    def _adjusted(self, kind: str, columns: int) -> Population:
        population = POPULATIONS[kind]
        if kind == "huge":
            low, high = population.radius_px
            population = replace(population, radius_px=(low * columns / 512, high * columns / 512))
        if self.defects and kind != "none":
            population = replace(population, count=self.defects, fill=0.0)
        if self.contrast:
            population = replace(population, loss=self.contrast, gain=self.contrast)
        return replace(population, radius_px=self.radius_px or population.radius_px)

    def _physics(self, rng: Rng, thickest: float, columns: int) -> tuple[Physics, float]:
        """Draw the instrument, and the attenuation per px of the host's first material."""
        if self.instrument != "varied":
            physics = self.instrument if isinstance(self.instrument, Physics) else PLAIN_INSTRUMENT
            return physics, 512 / 250 / columns
        polychromatic = rng.random() < 0.6
        physics = Physics(
            photons=sometimes(rng, 0.94, 3e3, 3e5) or None,
            blur_px=sometimes(rng, 0.8, 0.4, 1.3),
            hardening=0.0 if polychromatic else sometimes(rng, 0.7, 0.02, 0.25),
            photoelectric=rng.uniform(0.2, 0.9) if polychromatic else 0.0,
            stripes=sometimes(rng, 0.5, 0.0005, 0.01),
            bands=sometimes(rng, 0.35, 0.005, 0.04),
            uneven=sometimes(rng, 0.4, 0.003, 0.03),
            glare_px=sometimes(rng, 0.2, 0.4, 1.0),
            scatter=sometimes(rng, 0.3, 0.003, 0.04),
        )
        return physics, log_uniform(rng, 0.8, 3.5) / thickest


@dataclass(frozen=True, kw_only=True)
class Castings(Foundry):
    """A family of labelled sinograms. By default it mixes everything, as training needs.

    Args:
        kinds: Names from `POPULATIONS`. Each slice has one of them, or half the time two.
        hosts: Names from `Castings.HOSTS`; by default all. "plain" is the parts test's host.
        instrument: "plain" for the parts test's, "varied" for a new one each time, or a `Physics`.
        defects: The range of each kind's count, in place of its own.
        radius_px: The range of sizes, in place of each kind's own.
        contrast: The range of the share of the material's attenuation that is lost or gained.

    Example:
        >>> pores = Castings(kinds=["tiny"], hosts=["plain"], instrument="plain", defects=(5, 5))
        >>> sample = pores(np.random.default_rng(0), ParallelBeam.evenly(128, 128))
        >>> sample.sinogram.shape, len(sample.truth.defects)
        ((128, 128), 5)
    """

    HOSTS: ClassVar[tuple[str, ...]] = (*HOSTS, *PLACED)

    def __call__(self, rng: Rng, geometry: ParallelBeam, name: str = "") -> Sample:
        style = self._host_style(rng)
        field_radius = min(geometry.center, geometry.columns - 1 - geometry.center)
        host = casting_host(rng, style, field_radius)
        section = Section(host, field_radius)
        integrals = np.zeros(geometry.shape, dtype=np.float32)
        # Rays of no width, as in the parts test, alias at the host's edges.
        narrow = style == "plain" or rng.random() < 0.25
        for region in host:
            if narrow:
                region.shape.add_chords(integrals, geometry, region.added)
            else:
                add_strips(integrals, region.shape, geometry, region.added)
        physics, unit = self._physics(rng, float(integrals.max()), geometry.columns)

        pattern = texture(rng, style, section.grid.shape) if style in TEXTURES else None
        populations = self._populations(rng, geometry.columns)
        flaws = [flaw for each in populations for flaw in plant(rng, section, each)]
        if pattern is not None:
            flaws = above_texture(flaws, pattern)
            integrals += _texture_integrals(pattern, section, flaws, geometry)
        for flaw in flaws:
            add_strips(integrals, flaw.shape, geometry, flaw.contrast)
        exposure = Exposure(np.maximum(integrals, 0) * unit, physics)
        return label(exposure.measure(rng), geometry, flaws, name, unit, exposure)


def above_texture(flaws: Sequence[AnyFlaw], pattern: Floats) -> list[AnyFlaw]:
    """Raise the contrast of defects that could not be told from their host's texture."""
    least = min(_ABOVE_TEXTURE * float(pattern.std()), 1.0)
    return [
        replace(flaw, contrast=math.copysign(max(abs(flaw.contrast), least), flaw.contrast))
        for flaw in flaws
    ]


def _texture_integrals(
    pattern: Floats, section: Section, flaws: Sequence[Flaw], geometry: ParallelBeam
) -> Floats:
    image = (pattern * section.levels).astype(np.float32)
    for flaw in flaws:
        paint(image, section.grid, flaw.shape.outline, 0)
    return project(image, geometry, section.grid)
