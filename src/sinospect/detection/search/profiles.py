"""What a candidate looks like: its shape, and the grey along lines that cross its border."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from sinospect.arrays import Floats, Ints, Mask
from sinospect.detection.search.groups import FACES, Groups, clamped, place

_LINES = 32
_DISTANCES = np.array([-3, -1.5, -0.5, 0.5, 1.5, 3, 5, 8])
_CORE, _INSIDE, _RIM, _BESIDE, _OUTSIDE, _NEAR, _FAR, _FARTHEST = range(len(_DISTANCES))


@dataclass(frozen=True, kw_only=True, eq=False)
class Candidates:
    """Groups of voxels on a grid binned by `binning`, darker (`signs` -1) or brighter than about them.

    `inner` and `outer` are the grey within and about each. `half_widths` are in voxels. `faces`
    (n, 2) counts the border's faces within slices and between them. `explained` is the share of
    the border that lies on a defect that was found before.
    """

    groups: Groups
    binning: int
    signs: Ints
    inner: Floats
    outer: Floats
    half_widths: Floats
    faces: Floats
    explained: Floats
    features: dict[str, Floats]

    def __len__(self) -> int:
        return len(self.groups)

    def chosen(self, which: Mask) -> "Candidates":
        arrays = {k: v[which] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        features = {name: values[which] for name, values in self.features.items()}
        groups = self.groups.chosen(which)
        return Candidates(groups=groups, binning=self.binning, features=features, **arrays)


@dataclass(frozen=True, kw_only=True, eq=False)
class Scene:
    """A volume on one grid, with the air outside the part and the borders of the defects so far.

    `noise` is the deviation of `grey`, and `level` the material's typical grey. `axis` is the
    (row, column) of the rotation axis.
    """

    grey: Floats
    air: Mask
    known: Mask
    binning: int
    noise: float
    level: float
    axis: tuple[float, float]


def describe(
    scene: Scene, groups: Groups, signs: Ints, reaches: Floats, **more: Floats
) -> Candidates:
    """Measure candidates. `reaches` stretches the lines across a blurred one's border."""
    count = len(groups)
    lines, cores = np.empty((count, len(_DISTANCES), _LINES), int), np.empty((count, _LINES), int)
    chords, faces = np.empty((count, _LINES)), np.zeros((count, 2))
    stamps, border = (
        np.zeros(groups.shape, np.int32),
        np.empty(6 * groups.sizes.max(initial=0), int),
    )
    _cross(groups.voxels, groups.starts, reaches, stamps, border, lines, cores, chords, faces)
    # From here on a candidate is the brighter.
    grey = scene.grey.take(lines) * signs[:, None, None].astype(np.float32)
    within = scene.grey.take(cores) * signs[:, None]
    in_air, known = scene.air.take(lines), scene.known.take(lines).mean(axis=2)
    near, far, farthest = (
        _quantiles(grey[:, k], ~in_air[:, k], (0.05, 0.25, 0.5, 0.75, 0.95))
        for k in (_NEAR, _FAR, _FARTHEST)
    )
    inner, outer, half_widths = grey[:, _CORE].mean(axis=1), near[2], np.median(chords, axis=1) / 2
    contrast = np.maximum(inner - outer, 1e-4 * scene.level)

    def drops(inside: int, outside: int) -> Floats:
        """The step across the border, at the weakest lines and at the median."""
        step = grey[:, inside] - grey[:, outside]
        return _quantiles(step, ~in_air[:, outside], (0.05, 0.25, 0.5)) / contrast

    features = {
        "sign": signs,
        "binning": np.full(count, np.log2(scene.binning)),
        "reach": np.log(reaches * scene.binning),
        "over_noise": np.log(contrast / scene.noise),
        "over_outer": np.log(contrast / np.maximum(abs(outer), 0.01 * scene.level)),
        "over_level": np.log(contrast / scene.level),
        "outer_level": np.arcsinh(4 * signs * outer / scene.level),
        "unevenness": np.arcsinh(within.std(axis=1) / contrast),
        "hollowness": np.arcsinh((inner - within.mean(axis=1)) / contrast),
        "far_scatter": np.log((farthest[3] - farthest[1]) / contrast + 0.01),
        "half_width": np.log(half_widths * scene.binning),
        **_shape(groups, faces, scene),
        **more,
    }
    rows = {
        "near": (near[[0, 1, 3, 4]] - outer) / contrast,
        "far": (far[[0, 2, 4]] - outer) / contrast,
        "farthest": (farthest[[0, 2, 4]] - outer) / contrast,
        "edge": drops(_RIM, _BESIDE),
        "flank": drops(_INSIDE, _OUTSIDE),
        "fall": drops(_CORE, _NEAR),
        "air": in_air[:, [_BESIDE, _NEAR, _FARTHEST]].mean(axis=2).T,
        "known": known[:, [_BESIDE, _NEAR, _FARTHEST]].T,
    }
    for name, table in rows.items():
        features |= {f"{name}{k}": values for k, values in enumerate(np.arcsinh(2 * table))}
    return Candidates(
        groups=groups,
        binning=scene.binning,
        signs=signs,
        inner=signs * inner,
        outer=signs * outer,
        half_widths=half_widths,
        faces=faces,
        explained=known[:, _RIM],
        features=features,
    )


def _quantiles(values: Floats, valid: Mask, shares: tuple[float, ...]) -> Floats:
    """Return (shares, rows): quantiles of each row's valid values, or of all if few are valid."""
    valid = valid | (valid.sum(axis=1, keepdims=True) < 4)
    ranks = np.rint(np.multiply.outer(shares, valid.sum(axis=1) - 1)).astype(int)
    return np.sort(np.where(valid, values, np.inf), axis=1)[np.arange(len(values)), ranks]


def _shape(groups: Groups, faces: Floats, scene: Scene) -> dict[str, Floats]:
    """The size and the proportions, and how closely a candidate follows a circle about the axis."""
    picks = np.linspace(0, 1, 2 * _LINES, endpoint=False) * groups.sizes[:, None]
    voxels = groups.voxels[groups.starts[:-1, None] + picks.astype(int)]
    z, y, x = np.unravel_index(voxels, groups.shape)
    points = x - scene.axis[1] + 1j * (y - scene.axis[0])
    offsets, radii = points - points.mean(axis=1, keepdims=True), abs(points)
    spread, skew = (abs(offsets) ** 2).mean(axis=1) + 0.2, abs((offsets**2).mean(axis=1))
    height = np.sqrt(12 * z.var(axis=1) + 1)
    area, rim = groups.sizes / height, np.maximum(faces[:, 0], 1) / height
    return {
        "size": np.log(area * scene.binning**2),
        "height": np.log(height),
        "slices": np.full(len(groups), np.log(min(groups.shape[0], 8))),
        "level_faces": faces[:, 1] / np.maximum(faces.sum(axis=1), 1),
        "elongation": np.log((spread + skew) / (spread - skew)),
        "sprawl": np.log(spread / area),
        "raggedness": np.log(rim**2 / area),
        "off_axis": np.log((radii.mean(axis=1) + 0.5) / np.sqrt(spread)),
        "axis_distance": np.log(np.minimum(radii.mean(axis=1) * scene.binning, 60) + 2),
        "radial": np.log((radii.var(axis=1) + 0.1) / spread),
    }


@njit(nogil=True, cache=True, fastmath=True)
def _cross(
    voxels: Ints,
    starts: Ints,
    reaches: Floats,
    stamps: Ints,
    border: Ints,
    lines: Ints,
    cores: Ints,
    chords: Floats,
    faces: Floats,
) -> None:
    """Lay lines along the normals of faces spread over each border, and pick voxels within."""
    shape, members = stamps.shape, stamps.ravel()
    deep = 2 if shape[0] > 1 else 0
    for group in range(len(starts) - 1):
        own, count = voxels[starts[group] : starts[group + 1]], 0
        for voxel in own:
            members[voxel] = group + 1
        for voxel in own:
            z, y, x = place(voxel, shape)
            for k in range(len(FACES)):
                near = clamped(z + FACES[k, 0], y + FACES[k, 1], x + FACES[k, 2], shape)
                if members[near] != group + 1:
                    border[count] = 6 * voxel + k
                    faces[group, k // 4] += 1
                    count += 1
        if not count:
            border[0], count = 6 * own[0], 1
        for line in range(_LINES):
            cores[group, line] = own[len(own) * line // _LINES]
            # The golden ratio keeps the picks from falling in step with the rows.
            face = border[int(count * (line + line * 0.618034 % 1) / _LINES)]
            z, y, x = place(face // 6, shape)
            fz, fy, fx = FACES[face % 6, 0], FACES[face % 6, 1], FACES[face % 6, 2]
            nz, ny, nx = 3.0 * fz, 3.0 * fy, 3.0 * fx
            for dz in range(-deep, deep + 1, 2):
                for dy in range(-2, 3):
                    for dx in range(-2, 3):
                        if members[clamped(z + dz, y + dy, x + dx, shape)] == group + 1:
                            nz, ny, nx = nz - dz, ny - dy, nx - dx
            norm = max(np.sqrt(nz * nz + ny * ny + nx * nx), 1e-6)
            nz, ny, nx, chord = nz / norm, ny / norm, nx / norm, 1
            while chord < 40:
                u, v, w = round(z - chord * nz), round(y - chord * ny), round(x - chord * nx)
                if members[clamped(u, v, w, shape)] != group + 1:
                    break
                chord += 1
            chords[group, line] = chord
            for k in range(len(_DISTANCES)):
                t = max(_DISTANCES[k] * reaches[group], -chord / 2) + 0.5
                u, v, w = round(z + t * nz), round(y + t * ny), round(x + t * nx)
                lines[group, k, line] = clamped(u, v, w, shape)
