"""The search itself: each stage looks at what the stages before it have left unexplained."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincinv

from sinospect.arrays import Floats, Mask
from sinospect.defects.defect import DEFAULT_MIN_SCORE
from sinospect.defects.region import Region
from sinospect.detection.search.bench import Bench, Evidence, Judge
from sinospect.detection.search.blobs import BLURS, between_edges, find_blobs, without_cupping
from sinospect.detection.search.filters import blur, halved, local_scatter, without_thin
from sinospect.detection.search.groups import Groups, flooded, peaks
from sinospect.detection.search.profiles import Candidates
from sinospect.detection.search.pyramid import Pyramid, noise_of
from sinospect.detection.search.touching import parted

SCORER = "search"
"""The name of the search's scorer in a model file."""
SHARP_STAGES = ("contours", "thin")
STAGES = (*SHARP_STAGES, "coarse", "faint")

_CELL = 20
_THIN, _HAIRLINE = 1.0, 2.0
"""The smoothings, in voxels, under which pores and cracks are sought, and then fainter cracks."""
_SEED, _FLOOR, _PLAIN = 4.2, 2.5, 16
"""In deviations of the local scatter: where a thin candidate starts, ends, and needs no help."""
_END_NOISE = (1.33, 1.1)
_NINE_IN_TEN = 7.5
"""The height over the local scatter at which nine small voids in ten are called."""
_FAINT_ROUNDS = 3


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Searched:
    """`part` has its defects filled in. `detectable_diameter_px` is None if there is no part.

    `cut_cavities` are the empty spaces that the first or the last slice cuts, defects or not.
    """

    regions: list[Region]
    cut_cavities: list[Region]
    part: Mask
    detectable_diameter_px: float | None


def search(
    slices: Floats,
    judge: Judge,
    min_score: float = DEFAULT_MIN_SCORE,
    stages: Collection[str] = STAGES,
) -> Searched:
    """Find the voids and inclusions in reconstructed slices.

    Args:
        slices: (slices, rows, columns) of attenuation at any scale, with air at 0 and the rotation
            axis in the middle.
        judge: Scores the candidates. One above 0.5 is accounted for before the search goes on.
        min_score: The least score of a region that is returned.
        stages: Those of STAGES to run.
    """
    slices = np.ascontiguousarray(slices, np.float32)
    pyramid, detectable = Pyramid.of(slices), None
    if not pyramid.material.any():
        return Searched(
            regions=[], cut_cavities=[], part=pyramid.material, detectable_diameter_px=None
        )
    bench = Bench(slices, pyramid, judge, min_score)
    if "contours" in stages:
        _contours(bench, 0)
        # Empty spaces whose only way out is a crack, so that no contour closes round them.
        bench.settle(bench.described(pyramid.cavities, np.full(len(pyramid.cavities), -1)))
    if "thin" in stages:
        detectable = _thin(bench)
    for index in range(1, len(pyramid.layers) * ("coarse" in stages)):
        _contours(bench, index)
    if "faint" in stages:
        _faint(bench)
    regions = bench.ledger.all_regions(pyramid.layers[0].grey, pyramid.air)
    regions = [region for region in regions if region.score >= min_score]
    return Searched(
        regions=regions,
        cut_cavities=_cut(pyramid.cavities),
        part=~pyramid.air,
        detectable_diameter_px=detectable,
    )


def _cut(cavities: Groups) -> list[Region]:
    regions = []
    for voxels in (
        np.split(cavities.voxels, cavities.starts[1:])[:-1] if cavities.shape[0] > 1 else ()
    ):
        points = np.array(np.unravel_index(voxels, cavities.shape))
        low, high = points.min(axis=1), points.max(axis=1) + 1
        if low[0] == 0 or high[0] == cavities.shape[0]:
            mask = np.zeros(high - low, bool)
            mask[*(points - low[:, None])] = True
            regions.append(Region(kind="void", corner=tuple(low.tolist()), mask=mask))
    return regions


def _contours(bench: Bench, index: int) -> None:
    """Whatever a closed, sharp edge encloses, on the grid of layer `index`."""
    layer, binning = bench.pyramid.layers[index], 2**index
    air = bench.air_at(binning)
    host, both = 0.6 * (air.size - np.count_nonzero(air)), []
    for sign, (tree, steepest) in layer.trees.items():
        steep = tree.steepness > np.where(tree.sizes > 3 * tree.faces, 1.3, 2.5) * layer.noise
        nodes = steepest & steep & (tree.sizes >= min(5 * binning, 20)) & ~tree.is_open
        groups = tree.groups(nodes & ((tree.sizes < host) | (sign < 0)))
        both.append(groups.chosen(groups.sums(air.take(groups.voxels)) < 0.5 * groups.sizes))
    groups, signs = (
        Groups.of_many(both, air.shape),
        np.repeat(list(layer.trees), list(map(len, both))),
    )
    found = bench.described(groups, signs, binning)
    if found and index == 0:
        features = found.features
        clustered = (features["raggedness"] > np.log(27)) & (found.half_widths > 2)
        clustered &= (features["edge50"] > 0.25) & (features["over_noise"] > 1.8)
        groups, sources = parted(found.groups, clustered)
        if len(groups) > len(found):
            found = bench.described(groups, found.signs[sources])
    # A crack is followed better by the next stage.
    bench.settle(found and found.chosen(~bench.is_crack(found)))


def _thin(bench: Bench) -> float | None:
    """Cracks and the smallest pores: what a running median takes out. Return the limit of size."""
    cleaned, solid = bench.ledger.cleaned, bench.pyramid.solid
    background = without_thin(cleaned)
    taken_out = cleaned - background
    # In a volume a crack is a sheet, which smoothing across the slices has lifted enough.
    for smoothing in (_HAIRLINE, _THIN) if len(cleaned) < 8 else (_THIN,):
        rest, valid = blur(taken_out, smoothing), solid & ~bench.ledger.known
        if len(rest) > 4:  # the slices at the ends are smoothed with their own mirror images
            rest[[0, 1, -2, -1]] /= np.array(_END_NOISE + _END_NOISE[::-1], np.float32)[
                :, None, None
            ]
        scatter = np.maximum(local_scatter(rest, valid, _CELL), np.float32(bench.level / 1000))
        seeds, heights = peaks(rest, valid, scatter, _CELL, _SEED)
        if smoothing == _HAIRLINE:
            seeds, heights = seeds[abs(heights) < _PLAIN], heights[abs(heights) < _PLAIN]
        tops = rest.take(seeds)
        floors = tops * np.maximum(_FLOOR / abs(heights), 0.33 if smoothing == _HAIRLINE else 0.12)
        groups, grew = flooded(rest, valid, seeds, floors, rest.size, ridge=round(1 + smoothing))
        mean = abs(groups.sums(rest.take(groups.voxels)) / groups.sizes)
        evidence = Evidence(smoothing, heights[grew], mean, mean / abs(tops[grew]))
        found = bench.described(groups, np.sign(heights[grew]), thin=evidence)
        if found and smoothing == _HAIRLINE:
            found = found.chosen(found.features["raggedness"] > np.log(50))
        bench.settle(found, background)
        if smoothing == _HAIRLINE:
            taken_out *= ~bench.ledger.known
    return _detectable(scatter, background, valid, bench.blur)


def _detectable(scatter: Floats, background: Floats, valid: Mask, blur_px: float) -> float | None:
    """An empty ball's peak is the share of a Gaussian that lies within its radius."""
    deep = 1 + len(valid) // 8
    greys = background[::deep, ::4, ::4]
    beside = np.zeros_like(greys)
    z, y, x = (
        np.arange(0, size, step) for size, step in zip(valid.shape, (deep, 4, 4), strict=True)
    )
    # At the surface the grey falls away, but the material does not.
    for way in (-1, 1):
        for other in (
            background[:, ::4, ::4][(z + 2 * way).clip(0, len(valid) - 1)],
            background[::deep, :, ::4][:, (y + 3 * way).clip(0, valid.shape[1] - 1)],
            background[::deep, ::4][..., (x + 3 * way).clip(0, valid.shape[2] - 1)],
        ):
            beside = np.maximum(beside, other)
    local = scatter[z // _CELL][:, y // _CELL][..., x // _CELL]
    inner = valid[::deep, ::4, ::4] & (greys > 0.75 * beside) & (greys > 1e-6 * local)
    if not inner.any():
        return None
    noise = local[inner] / greys[inner]
    needed = _NINE_IN_TEN * np.quantile(noise, 0.95)
    radius = np.sqrt(2 * gammaincinv(1.5 if len(valid) > 4 else 1, min(needed, 0.7)))
    # A wider void is sought under more smoothing, whose noise falls by the 1.5th power.
    radius *= np.hypot(blur_px, _THIN) * max(1, needed / 0.7) ** (2 / 3)
    return float(max(2 * radius, 1.5))


def _faint(bench: Bench) -> None:
    """Blobs of every scale. A round calls only those that no likelier one lies near."""
    grey, level = bench.ledger.cleaned_at(2), bench.level
    solid = ~halved(~bench.pyramid.solid)
    free = between_edges(grey, solid, level)
    grey = without_cupping(grey, solid, free)
    for round_number in range(1, _FAINT_ROUNDS + 1):
        blobs = find_blobs(grey, free, bench.ledger.known_at(2), level / 4000)
        fine, smooth = blobs.smoothed[:2]
        evidence = Evidence(BLURS[blobs.scales], blobs.heights, blobs.amplitudes, blobs.forms)
        scene = bench.scene(2, grey=fine, air=~free, noise=noise_of(fine, level))
        found = bench.described(blobs.groups, np.sign(blobs.heights), 2, scene, faint=evidence)
        if not found:
            return
        found, scores = bench.judged(found)
        apart = _apart(found, scores, 2.0 if round_number < _FAINT_ROUNDS else 0.6)
        called = found.chosen(apart & (scores >= 0.5))
        # Only a candidate that is no part of one just called needs another look.
        waiting = ~apart & (scores >= 0.5) & ~_centred_on(found, called)
        chosen = apart & ((scores >= 0.5) | ~waiting.any())
        bench.enter(found.chosen(chosen), scores[chosen], smooth, BLURS[1])
        if not waiting.any():
            return
        free.put(called.groups.grown(3)[0].voxels, False)


def _centred_on(found: Candidates, others: Candidates) -> Mask:
    groups = found.groups
    return groups.sums(np.isin(groups.voxels, others.groups.voxels)) > 0.3 * groups.sizes


def _apart(found: Candidates, scores: Floats, reach: float) -> Mask:
    """Keep, from the likeliest down, those over `reach` times their radii from any kept."""
    groups = found.groups
    points = np.unravel_index(groups.voxels, groups.shape)
    centres = np.array([groups.sums(along) / groups.sizes for along in points]).T
    radii, kept = np.sqrt(np.exp(found.features["size"]) / np.pi) / 2, np.zeros(len(found), bool)
    for k in np.argsort(-scores):
        distances = np.linalg.norm(centres[kept] - centres[k], axis=1)
        kept[k] = (distances > reach * radii[kept] + min(reach, 1) * radii[k]).all()
    return kept
