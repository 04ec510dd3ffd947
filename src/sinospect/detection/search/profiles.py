"""What a candidate looks like: its shape, and the grey along lines that cross its border."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from sinospect.arrays import Floats, Ints, Mask
from sinospect.detection.search.groups import FACES, Groups, clamped, is_deep, place

_LINES = 32
_DISTANCES = np.array([-3, -1.5, -0.5, 0.5, 1.5, 3, 5, 8])
_CORE, _INSIDE, _RIM, _BESIDE, _OUTSIDE, _NEAR, _FAR, _FARTHEST = range(len(_DISTANCES))
_PERCENTILES, _CONTACTS = np.array([5, 25, 50, 75, 95]), [_BESIDE, _NEAR, _FARTHEST]
_SQUASHED = [
    *(
        f"{row}{p}"
        for row in ("near", "far", "farthest", "edge", "flank", "fall")
        for p in _PERCENTILES
    ),
    *(f"{what}_{where}" for what in ("air", "known") for where in ("beside", "near", "farthest")),
]


@dataclass(frozen=True, kw_only=True, eq=False)
class Candidates:
    """Groups of voxels on a grid binned by `binning`. `signs` are -1 for dark ones, and else 1.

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

    @property
    def is_long(self) -> Mask:
        """Whether each is far longer than it is wide, within the slices or across them."""
        features = self.features
        upright = (features["height"] - features["size"] / 2 > 1.2) & (
            features["level_faces"] > 0.02
        )
        return (features["raggedness"] > np.log(36)) | upright

    def chosen(self, which: Mask) -> "Candidates":
        if which.all():
            return self
        indices = np.flatnonzero(which)
        arrays = {k: v[indices] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        features = {name: values[indices] for name, values in self.features.items()}
        groups = self.groups.chosen(which)
        return Candidates(groups=groups, binning=self.binning, features=features, **arrays)


@dataclass(frozen=True, kw_only=True, eq=False)
class Scene:
    """A volume on one grid, with the air outside the part and the borders of the defects so far.

    `noise` is the deviation of `grey`, and `level` the material's typical grey. `axis` is the
    (row, column) of the rotation axis, and `surroundings` are the Pyramid's.
    """

    grey: Floats
    air: Mask
    known: Mask
    binning: int
    noise: float
    level: float
    axis: tuple[float, float]
    surroundings: Floats


def describe(
    scene: Scene, groups: Groups, signs: Ints, reaches: Floats, **more: Floats
) -> Candidates:
    """Measure candidates. `reaches` stretches the lines across a blurred one's border."""
    count = len(groups)
    lines, cores = np.empty((count, len(_DISTANCES), _LINES), int), np.empty((count, _LINES), int)
    chords, faces = np.empty((count, _LINES)), np.zeros((count, 2))
    stamps, border = (
        np.zeros(groups.shape, np.uint8),
        np.empty(6 * groups.sizes.max(initial=0), int),
    )
    _cross(groups.voxels, groups.starts, reaches, stamps, border, lines, cores, chords, faces)
    # From here on a candidate is the brighter.
    grey = scene.grey.take(lines) * signs[:, None, None].astype(np.float32)
    within = scene.grey.take(cores) * signs[:, None]
    in_air, known = scene.air.take(lines), scene.known.take(lines).mean(axis=2)
    steps = grey[:, [_RIM, _INSIDE, _CORE]] - grey[:, [_BESIDE, _OUTSIDE, _NEAR]]
    # Along the border: three greys outside it, then three steps across it.
    table = np.concatenate([grey[:, _NEAR:], steps], axis=1)
    ranked = _quantiles(table, ~in_air[:, [_NEAR, _FAR, _FARTHEST, _BESIDE, _OUTSIDE, _NEAR]])
    inner, outer = grey[:, _CORE].mean(axis=1), ranked[:, 0, 2].copy()
    half_widths = np.sort(chords)[:, _LINES // 2 - 1 : _LINES // 2 + 1].mean(axis=1) / 2
    contrast = np.maximum(inner - outer, 1e-4 * scene.level)
    ranked[:, :3] -= outer[:, None, None]
    ranked /= contrast[:, None, None]
    contacts = np.hstack([in_air.mean(axis=2)[:, _CONTACTS], known[:, _CONTACTS]])
    squashed = np.arcsinh(2 * np.hstack([ranked.reshape(count, -1), contacts])).T
    middles = np.array(np.unravel_index(cores[:, _LINES // 2], groups.shape)) * scene.binning // 4
    brightest, slopes = scene.surroundings[:, *middles]
    rings = signs * _turned_contrasts(scene, lines[:, [_CORE, _NEAR]])
    features = {
        "sign": signs,
        "binning": np.full(count, np.log2(scene.binning)),
        "reach": np.log(reaches * scene.binning),
        "over_noise": np.log(np.minimum(contrast / scene.noise, 100)),
        "over_outer": np.log(contrast / np.maximum(abs(outer), 0.1 * contrast)),
        "over_level": np.log(np.minimum(contrast / scene.level, 5)),
        "outer_level": np.clip(signs * outer / scene.level, 0, 2),
        "unevenness": np.arcsinh(within.std(axis=1) / contrast),
        "hollowness": np.arcsinh((inner - within.mean(axis=1)) / contrast),
        "far_scatter": np.log(ranked[:, 2, 3] - ranked[:, 2, 1] + 0.01),
        "inner_level": np.clip(signs * inner / np.maximum(abs(outer), 0.1 * contrast), -1, 3),
        "brighter": np.log(
            np.maximum(brightest - np.maximum(signs * inner, signs * outer), 0) / contrast + 0.3
        ),
        "edges": np.log(slopes / contrast + 0.01),
        "ring_least": np.arcsinh(2 * rings.min(axis=0) / contrast),
        "ring_most": np.arcsinh(2 * rings.max(axis=0) / contrast),
        "half_width": np.log(half_widths * scene.binning),
        **dict(zip(_SQUASHED, squashed, strict=True)),
        **_shape(groups, faces, scene),
        **more,
    }
    return Candidates(
        groups=groups,
        binning=scene.binning,
        signs=signs,
        inner=signs * inner,
        # Near the border the defect still tints its surroundings a little.
        outer=signs * (outer + contrast * np.clip(ranked[:, 1, 2], -0.05, 0)),
        half_widths=half_widths,
        faces=faces,
        explained=known[:, _RIM],
        features=features,
    )


def _turned_contrasts(scene: Scene, lines: Ints) -> Floats:
    """Return (2, n): the contrast of (n, 2, lines) when turned just clear of itself about the axis.

    A ring has the same contrast there, and a defect has none.
    """
    z, y, x = np.unravel_index(lines, scene.grey.shape)
    axis = complex(*scene.axis[::-1])
    points = (x + 1j * y - axis).astype(np.complex64)
    middles = points[:, 1].mean(axis=1)
    spans = np.ptp(np.angle(points[:, 1] * middles.conj()[:, None]), axis=1)
    turns = np.exp(1j * np.multiply.outer([-1, 1], np.minimum(spans, 1.2)))
    turned = points * turns[..., None, None] + (axis + 0.5 + 0.5j)
    places = z, turned.imag.astype(int), turned.real.astype(int)
    greys = scene.grey.take(np.ravel_multi_index(places, scene.grey.shape, mode="clip"))
    return np.sort(greys[:, :, 0] - greys[:, :, 1])[..., _LINES // 4 : -_LINES // 4].mean(axis=-1)


def _quantiles(values: Floats, valid: Mask) -> Floats:
    """Return the quantiles of the valid values along the last axis, or of all if few are valid."""
    valid = valid | (valid.sum(axis=-1, keepdims=True) < 4)
    ranks = np.rint((valid.sum(axis=-1, keepdims=True) - 1) * _PERCENTILES / 100).astype(int)
    return np.take_along_axis(np.sort(np.where(valid, values, np.inf)), ranks, axis=-1)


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
            members[voxel] = 1
        for voxel in own:
            if is_deep(members, voxel, shape):
                continue
            z, y, x = place(voxel, shape)
            for k in range(len(FACES)):
                near = clamped(z + FACES[k, 0], y + FACES[k, 1], x + FACES[k, 2], shape)
                if not members[near]:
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
                        if members[clamped(z + dz, y + dy, x + dx, shape)]:
                            nz, ny, nx = nz - dz, ny - dy, nx - dx
            norm = max(np.sqrt(nz * nz + ny * ny + nx * nx), 1e-6)
            nz, ny, nx, chord = nz / norm, ny / norm, nx / norm, 1
            while chord < 40:
                u, v, w = round(z - chord * nz), round(y - chord * ny), round(x - chord * nx)
                if not members[clamped(u, v, w, shape)]:
                    break
                chord += 1
            chords[group, line] = chord
            for k in range(len(_DISTANCES)):
                t = max(_DISTANCES[k] * reaches[group], -chord / 2) + 0.5
                u, v, w = round(z + t * nz), round(y + t * ny), round(x + t * nx)
                lines[group, k, line] = clamped(u, v, w, shape)
        for voxel in own:
            members[voxel] = 0
