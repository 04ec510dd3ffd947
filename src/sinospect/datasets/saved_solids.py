"""What a saved set of cone-beam scans holds beyond a set of sinograms."""

import json
from contextlib import suppress
from typing import Any

import numpy as np

from sinospect.defects import Kind
from sinospect.errors import InputError
from sinospect.io.tables import number_in
from sinospect.scans.checks import MOST_COLUMNS
from sinospect.simulation.chords import FORMS
from sinospect.simulation.solid_flaws import SolidFlaw
from sinospect.simulation.solids import Solid
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.geometry import ParallelBeam

CONE_KEYS = ("source_px", "center_row", "roll")


def cone_entry(geometry: ConeBeam) -> dict[str, float]:
    values = geometry.source_px, geometry.center_row, np.rad2deg(geometry.roll_rad)
    return dict(zip(CONE_KEYS, values, strict=True))


def read_cone(entry: dict[str, Any], row: ParallelBeam, rows: int) -> ConeBeam:
    """Return the cone beam that has the angles and the centre of `row`."""
    center_row = entry.get("center_row")
    return ConeBeam(
        angles_rad=row.angles_rad,
        columns=row.columns,
        center=row.center,
        rows=rows,
        center_row=(rows - 1) / 2 if center_row is None else center_row,
        source_px=entry["source_px"],
        roll_rad=np.deg2rad(entry.get("roll") or 0),
    )


def solid_text(solid: Solid) -> str:
    def described(each: Solid) -> dict[str, Any]:
        arrays = {"centre": each.middle, "half_axes": each.halves, "axes": each.axes}
        within = {"within": described(each.within)} if each.within else {}
        return {"form": each.form, **{k: v.round(8).tolist() for k, v in arrays.items()}, **within}

    return json.dumps(described(solid))


def read_solid_flaw(kind: Kind, row: dict[str, str], line: int) -> SolidFlaw:
    """Read a row of defects.csv: its `solid`, or else the ball of its place and radius."""
    *centre, radius = (number_in(row, name, line) for name in ("x_px", "y_px", "z_px", "radius_px"))
    ball = {"form": "ellipsoid", "centre": centre, "half_axes": [radius] * 3}
    with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
        solid = _solid(json.loads(row["solid"]) if row.get("solid") else ball)
        if solid.volume_px3 > 0:
            return SolidFlaw(solid, 1.0 if kind == "inclusion" else -1.0)
    raise InputError(
        f"line {line} describes no solid; give it a positive radius_px, or a solid with a form, "
        "a centre and half_axes"
    )


def _solid(fields: dict[str, Any]) -> Solid:
    centre, halves = (
        np.array(fields[key], dtype=float).reshape(3) for key in ("centre", "half_axes")
    )
    axes = np.array(fields.get("axes", np.eye(3)), dtype=float).reshape(3, 3)
    sized = halves.min() >= 0.01 and np.abs([centre, halves]).max() <= MOST_COLUMNS
    if not (fields["form"] in FORMS and sized and np.allclose(axes @ axes.T, np.eye(3), atol=1e-3)):
        raise ValueError(fields)
    within = _solid(fields["within"] | {"within": None}) if fields.get("within") else None
    return Solid(fields["form"], centre, halves, axes, within)
