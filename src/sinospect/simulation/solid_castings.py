"""Whole castings, scanned in a parallel or a cone beam."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sinospect.arrays import Floats
from sinospect.errors import InputError
from sinospect.simulation.casting_hosts import TEXTURES, texture
from sinospect.simulation.castings import Foundry, above_texture
from sinospect.simulation.hosts import Rng
from sinospect.simulation.solid_flaws import Bulk, Field, SolidFlaw
from sinospect.simulation.solid_hosts import SOLID_HOSTS, Host, pin, solid_host
from sinospect.simulation.solids import Solid, project_solids, voxels_about
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.cone_projection import project_cone
from sinospect.tomography.geometry import Grid, ParallelBeam
from sinospect.tomography.projection import project

_STEEL_IN_ALUMINIUM = (3.0, 7.0)


@dataclass(frozen=True, kw_only=True, eq=False)
class SolidScan:
    """Measured line integrals (views, rows, columns), and the solids that they show.

    The attenuations of `host` and of `flaws` are in units of `unit` per px.
    """

    projections: Floats
    geometry: ParallelBeam | ConeBeam
    host: Host
    flaws: tuple[SolidFlaw, ...]
    unit: float

    def __repr__(self) -> str:
        return f"SolidScan({self.projections.shape}, {len(self.flaws)} defects)"


@dataclass(frozen=True, kw_only=True)
class SolidCastings(Foundry):
    """Castings in 3D, with the settings of `Castings` and hosts from `SolidCastings.HOSTS`.

    Every defect lies where all views see it. The pin of a "pinned" block is an inclusion.

    Example:
        >>> pores = SolidCastings(kinds=["tiny"], hosts=["rod"], defects=(5, 5))
        >>> pores(np.random.default_rng(0), ConeBeam.evenly(20, 32, 64, source_px=200))
        SolidScan((20, 32, 64), 5 defects)
    """

    HOSTS: ClassVar[tuple[str, ...]] = SOLID_HOSTS

    def __call__(
        self, rng: Rng, geometry: ParallelBeam | ConeBeam, rows: int | None = None
    ) -> SolidScan:
        """Scan a new casting. `rows` is the detector's height, which a cone beam already has."""
        rows = geometry.rows if isinstance(geometry, ConeBeam) else rows
        if rows is None:
            raise InputError("a parallel beam has no height; give the number of rows")
        style, field = self._host_style(rng), Field(geometry, rows)
        host = solid_host(rng, style, field.radius, field.heights)
        integrals = project_solids(host, geometry, rows)
        physics, unit = self._physics(rng, float(integrals.max()), geometry.columns)

        bulk = Bulk(rng, host, field)
        populations = self._populations(rng, geometry.columns)
        if style == "pinned" and populations:
            bulk.add(pin(rng, host[0][0]), rng.uniform(*_STEEL_IN_ALUMINIUM))
        for population in populations:
            bulk.plant(population)
        flaws = bulk.flaws
        if style in TEXTURES:
            pattern = texture(rng, style, (rows, geometry.columns, geometry.columns))
            flaws = above_texture(flaws, pattern)
            integrals += _texture_integrals(pattern, host[0][0], flaws, geometry)
        for flaw in flaws:
            flaw.solid.add_chords(integrals, geometry, flaw.contrast)
        projections = physics.measure(np.maximum(integrals, 0) * unit, rng)
        return SolidScan(
            projections=projections, geometry=geometry, host=host, flaws=tuple(flaws), unit=unit
        )


def _texture_integrals(
    pattern: Floats, rod: Solid, flaws: Sequence[SolidFlaw], geometry: ParallelBeam | ConeBeam
) -> Floats:
    grid = Grid.centred(*pattern.shape[1:])
    section = np.stack(np.broadcast_arrays(grid.x, grid.y, 0), axis=-1)
    volume = (pattern * rod.contains(section)).astype(np.float32)
    for flaw in flaws:
        window, points = voxels_about(flaw.solid, volume.shape)
        volume[window] *= ~flaw.solid.contains(points)
    if isinstance(geometry, ConeBeam):
        return project_cone(volume, geometry, grid)
    return project(volume, geometry, grid).transpose(1, 0, 2)
