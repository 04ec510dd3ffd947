"""The paper's task in 3D: a MagicCube volume, with balls and cubes of the defects' texture."""

from dataclasses import dataclass

import numpy as np

from sinospect.arrays import Floats
from sinospect.errors import InputError
from sinospect.ranges import check_fields
from sinospect.simulation.casting_flaws import GAP_PX
from sinospect.simulation.chords import FORMS
from sinospect.simulation.hosts import Rng
from sinospect.simulation.sample import CONTRASTS, COUNTS, RADII_PX
from sinospect.simulation.solid_castings import SolidScan
from sinospect.simulation.solid_flaws import SolidFlaw, apart
from sinospect.simulation.solid_hosts import Host
from sinospect.simulation.solids import Form, Solid, project_solids, random_axes, voxels_about
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.cone_projection import project_cone
from sinospect.tomography.geometry import Grid

_FORMS: dict[str, Form] = {"ball": "ellipsoid", "cube": "box"}


def magic_cube(rng: Rng, geometry: ConeBeam) -> Host:
    """Draw a turned cube that stays in view, and then the overlapping solids that fill it."""
    reach = min(geometry.field_radius, geometry.rows / 2)
    half_side = rng.uniform(0.49, 0.56) * reach
    cube = Solid("box", (0, 0, geometry.center_row), [half_side] * 3, random_axes(rng))
    host = [(cube, rng.uniform(0.2, 0.4))]
    for _ in range(rng.integers(6, 16)):
        centre, half_axes = (
            cube.from_unit(rng.uniform(-1, 1, 3)),
            rng.uniform(8, 60, 3) * reach / 256,
        )
        solid = Solid(rng.choice(FORMS), centre, half_axes, random_axes(rng), within=cube)
        host.append((solid, rng.uniform(-0.15, 0.3)))
    return host


@dataclass(frozen=True, kw_only=True)
class MagicVolumes:
    """Each defect adds noise of mean c and deviation `texture` · c, with c drawn from `contrast`.

    The pairs are inclusive ranges. A cube's radius is its half-side.
    """

    defects: tuple[int, int] = (1, 3)
    shapes: tuple[str, ...] = ("ball", "cube")
    radius_px: tuple[float, float] = (4, 15)
    contrast: tuple[float, float] = (0.5, 1.0)
    texture: float = 0.25

    def __post_init__(self) -> None:
        pairs = {"defects": COUNTS, "radius_px": RADII_PX, "contrast": CONTRASTS}
        check_fields(self, pairs, texture=CONTRASTS, **pairs)
        if not self.shapes or not set(self.shapes) <= set(_FORMS):
            raise InputError(f"a defect is a ball or a cube, not {list(self.shapes)}")

    def __call__(self, rng: Rng, geometry: ConeBeam) -> SolidScan:
        host = magic_cube(rng, geometry)
        integrals = project_solids(host, geometry, geometry.rows)
        flaws = self._flaws(rng, host[0][0], geometry)
        for flaw in flaws:
            flaw.solid.add_chords(integrals, geometry, flaw.contrast, rays=5)
            if self.texture:
                integrals += self.texture * flaw.contrast * _noise(rng, flaw.solid, geometry)
        return SolidScan(projections=integrals, geometry=geometry, host=host, flaws=flaws, unit=1.0)

    def _flaws(self, rng: Rng, cube: Solid, geometry: ConeBeam) -> tuple[SolidFlaw, ...]:
        flaws: list[SolidFlaw] = []
        for _ in range(rng.integers(self.defects[0], self.defects[1] + 1)):
            form, radius = _FORMS[rng.choice(self.shapes)], rng.uniform(*self.radius_px)
            for centre in cube.from_unit(rng.uniform(-1, 1, (500, 3))):
                solid = Solid(form, centre, [radius] * 3, random_axes(rng))
                inside = cube.contains(solid.grown(GAP_PX).surface).all()
                if inside and all(apart(solid, flaw.solid) for flaw in flaws):
                    break
            else:
                raise InputError(
                    f"a defect of radius {radius:.0f} px finds no room in the object; "
                    "ask for fewer or smaller defects"
                )
            flaws.append(SolidFlaw(solid, rng.uniform(*self.contrast)))
        return tuple(flaws)


def _noise(rng: Rng, solid: Solid, geometry: ConeBeam) -> Floats:
    """Project a solid whose voxels hold standard normal noise."""
    shape = geometry.rows, geometry.columns, geometry.columns
    (slices, *window), points = voxels_about(solid, shape)
    noise = rng.standard_normal(points.shape[:3], dtype=np.float32) * solid.contains(points)
    return project_cone(noise, geometry, Grid.centred(*shape[1:]).crop(*window), slices.start)
