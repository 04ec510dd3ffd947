"""Errors of the measures on closed-form shapes at random orientations. docs/measures.md has them.

Each trial puts two voids into a ball or a turned block, samples them at the voxels' centres, and
runs `segment`. The true depth and gap come from 40,000 points on each void's surface.
"""

import sys

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import sinospect
from sinospect.simulation.solids import Solid

SIDE, PART_PX, TRIALS = 96, 27, 40
SHAPES = {  # the form, and the least and the greatest half-axes
    "balls": ("ellipsoid", (1.5, 1.5, 1.5), (8, 8, 8)),
    "flat ellipsoids": ("ellipsoid", (8, 7, 1.3), (18, 14, 2.5)),
    "needles": ("ellipsoid", (10, 1.8, 1.8), (22, 3, 3)),
    "boxes": ("box", (3, 2, 1.2), (12, 8, 5)),
}
rng = np.random.default_rng(int(sys.argv[1]) if __name__ == "__main__" and sys.argv[1:] else 0)
z, row, column = np.indices((SIDE,) * 3, np.float32)
VOXELS = np.stack([column - (SIDE - 1) / 2, (SIDE - 1) / 2 - row, z], axis=-1)
MIDDLE, RAYS = np.array([0, 0, SIDE / 2]), rng.normal(size=(40_000, 3))


def turned(form, centre, halves):
    return Solid(form, centre, halves, Rotation.random(random_state=rng).as_matrix())


def surface(solid):
    unit = RAYS / np.linalg.norm(RAYS, np.inf if solid.form == "box" else 2, axis=1, keepdims=True)
    return solid.centre + unit * solid.halves @ solid.axes


def depth(part, points):
    within = (points - part.centre) @ part.axes.T
    return (part.halves[0] - np.linalg.norm(within, np.inf if part.form == "box" else 2, 1)).min()


def errors(form, least, greatest):
    """Return one void's errors in extent, depth and gap, and the void fraction's in percent."""
    part = turned("box", MIDDLE, [PART_PX] * 3) if rng.random() < 0.5 else Solid.ball(MIDDLE, 40)
    while True:
        void = turned(
            form,
            MIDDLE + rng.uniform(-20, 20, 3),
            np.add(least, rng.random() * np.subtract(greatest, least)),
        )
        ball = Solid.ball(MIDDLE + rng.uniform(-20, 20, 3), 4)
        border = surface(void)
        gap = np.linalg.norm(border - ball.centre, axis=1).min() - 4
        clear = min(gap, depth(part, border), depth(part, surface(ball)))
        if clear > 2 and not void.contains(np.array([ball.centre])).any():
            break
    material = part.contains(VOXELS) & ~void.contains(VOXELS) & ~ball.contains(VOXELS)
    result = sinospect.segment(material, "otsu")
    places = [[each[f"{axis}_px"] for axis in "xyz"] for each in result.voids]
    found = result.voids[KDTree(places).query(void.centre)[1]]
    fraction = (void.volume_px3 + ball.volume_px3) / part.volume_px3
    return (
        found["extent_px"] - void.extent_px,
        found["depth_px"] - depth(part, border),
        found["gap_px"] - gap if len(result.voids) == 2 else np.nan,  # a corner may come apart
        100 * (result.void_fraction / fraction - 1),
    )


if __name__ == "__main__":
    print("| Voids | Extent (px) | Depth (px) | Gap (px) | Void fraction (%) | Came apart |")
    print("|---|---|---|---|---|---|")
    for name, shape in SHAPES.items():
        found = np.array([errors(*shape) for _ in range(TRIALS)])
        spans = (f"{np.nanmin(each):+.1f} to {np.nanmax(each):+.1f}" for each in found.T)
        print(f"| {name} | {' | '.join(spans)} | {np.isnan(found[:, 2]).sum()} |")
