from dataclasses import replace

import numpy as np
import pytest

from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.fan import FanBeam
from sinospect.tomography.geometry import ParallelBeam

ANGLES = np.deg2rad([0.0, 37.0, 200.0])
CONE = ConeBeam(
    angles_rad=ANGLES, columns=20, center=8.2, rows=14, center_row=5.5, source_px=60, roll_rad=0.1
)


@pytest.mark.parametrize(
    "geometry",
    [
        ParallelBeam(angles_rad=ANGLES, columns=20, center=8.2),
        FanBeam(angles_rad=ANGLES, columns=20, center=8.2, source_px=60),
        CONE,
    ],
    ids=["parallel", "fan", "cone"],
)
def test_every_point_of_a_ray_falls_on_its_pixel(geometry):
    rows = np.array([0, 3.5, 13])
    origins, directions = geometry.rays(1, rows)
    assert np.allclose(np.linalg.norm(directions, axis=-1), 1)
    for distance in (-9, 0, 14):
        found_columns, found_rows = geometry.project(origins + distance * directions)
        assert np.allclose(found_columns[..., 1], np.arange(20))
        assert np.allclose(found_rows[..., 1], rows[:, None])


def test_a_point_nearer_the_source_is_magnified_about_the_centre():
    columns, rows = replace(CONE, roll_rad=0).project([3, -20, 9.5])
    assert (columns[0], rows[0]) == pytest.approx((8.2 + 1.5 * 3, 5.5 + 1.5 * 4))
