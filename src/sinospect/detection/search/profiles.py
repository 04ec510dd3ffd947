"""What a candidate looks like: its shape, and the grey along lines that cross its border."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from sinospect.arrays import Floats, Ints, Mask
from sinospect.detection.search import crossings
from sinospect.detection.search.crossings import PERCENTILES, PROFILES, Crossings
from sinospect.detection.search.groups import Groups, Shape, place

_SAMPLES = 64
_CONTACTS = {"beside": crossings.BESIDE, "near": crossings.NEAR, "farthest": crossings.FARTHEST}
_SQUASHED = [
    *(f"{row}{percent}" for row in PROFILES for percent in PERCENTILES),
    *(f"{what}_{where}" for what in ("air", "known") for where in _CONTACTS),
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
    count, across = len(groups), Crossings.of(groups, reaches)
    # From here on a candidate is the brighter.
    ranked = across.profiles(scene.grey, signs, scene.air)
    within = scene.grey.take(across.cores) * signs[:, None]
    inner = signs * scene.grey.take(across.lines[:, crossings.CORE]).mean(axis=1)
    in_air, known, outer = (
        across.shares(scene.air),
        across.shares(scene.known),
        ranked[:, 0, 2].copy(),
    )
    contrast = np.maximum(inner - outer, 1e-4 * scene.level)
    ranked[:, :3] -= outer[:, None, None]
    ranked /= contrast[:, None, None]
    contacts = (each[:, list(_CONTACTS.values())] for each in (in_air, known))
    squashed = np.arcsinh(2 * np.concatenate([ranked.reshape(count, -1), *contacts], axis=1)).T
    middles = np.unravel_index(across.cores[:, across.cores.shape[1] // 2], groups.shape)
    brightest, slopes = scene.surroundings[:, *(np.array(middles) * scene.binning // 4)]
    rings = signs * across.turned_contrasts(scene.grey, scene.axis)
    half_widths, faces = across.half_widths, across.faces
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
        explained=known[:, crossings.RIM],
        features=features,
    )


def _shape(groups: Groups, faces: Floats, scene: Scene) -> dict[str, Floats]:
    """The size and the proportions, and how closely a candidate follows a circle about the axis."""
    moments = np.empty((5, len(groups)))
    _moments(groups.voxels, groups.starts, groups.shape, complex(*scene.axis[::-1]), moments)
    spread, skew, height = moments[0] + 0.2, moments[1], np.sqrt(12 * moments[2] + 1)
    radius, radial = moments[3:]
    area, rim = groups.sizes / height, np.maximum(faces[:, 0], 1) / height
    return {
        "size": np.log(area * scene.binning**2),
        "height": np.log(height),
        "slices": np.full(len(groups), np.log(min(groups.shape[0], 8))),
        "level_faces": faces[:, 1] / np.maximum(faces.sum(axis=1), 1),
        "elongation": np.log((spread + skew) / (spread - skew)),
        "sprawl": np.log(spread / area),
        "raggedness": np.log(rim**2 / area),
        "off_axis": np.log((radius + 0.5) / np.sqrt(spread)),
        "axis_distance": np.log(np.minimum(radius * scene.binning, 60) + 2),
        "radial": np.log((radial + 0.1) / spread),
    }


@njit(nogil=True, cache=True)
def _moments(voxels: Ints, starts: Ints, shape: Shape, axis: complex, moments: Floats) -> None:
    """Sample each group for five rows of `moments`.

    They are the sum and the difference of its principal variances within the slices, the variance
    across them, and the mean and the variance of the distance from the axis.
    """
    for group in range(len(starts) - 1):
        size, middle, square = starts[group + 1] - starts[group], 0j, 0j
        level = levels = radius = radii = 0.0
        for k in range(_SAMPLES):
            z, y, x = place(voxels[starts[group] + k * size // _SAMPLES], shape)
            point = complex(x, y) - axis
            power = point.real**2 + point.imag**2
            middle, square = middle + point / _SAMPLES, square + point * point / _SAMPLES
            level, levels = level + z / _SAMPLES, levels + z * z / _SAMPLES
            radius, radii = radius + np.sqrt(power) / _SAMPLES, radii + power / _SAMPLES
        moments[0, group], moments[1, group] = radii - abs(middle) ** 2, abs(square - middle**2)
        moments[2, group] = levels - level**2
        moments[3, group], moments[4, group] = radius, radii - radius**2
