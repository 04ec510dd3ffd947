"""The search itself: each stage looks at what the stages before it have left unexplained."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaincinv

from sinospect.arrays import Floats, Ints, Mask
from sinospect.defects.defect import DEFAULT_MIN_SCORE
from sinospect.defects.region import Region
from sinospect.detection.search.blobs import BLURS, between_edges, find_blobs
from sinospect.detection.search.filters import blur, halved, local_scatter, without_thin
from sinospect.detection.search.groups import Groups, flooded, peaks
from sinospect.detection.search.ledger import Ledger, as_regions, likeliest
from sinospect.detection.search.profiles import Candidates, Scene, describe
from sinospect.detection.search.pyramid import Pyramid, noise_of
from sinospect.detection.search.sizing import by_attenuation, by_contour, edge_blur, is_resolved
from sinospect.detection.search.touching import parted

SCORER = "search"
"""The name of the search's scorer in a model file."""
STAGES = ("contours", "thin", "coarse", "faint")

Judge = Callable[[Candidates], Floats]
"""Gives each candidate's probability of being a defect."""

_THIN_CELL, _THIN_SMOOTHING = 20, 1.0
_THIN_SEED, _THIN_FLOOR = 4.2, 2.5
"""In deviations of the local scatter."""
_NINE_IN_TEN = 7.5
"""The height over the local scatter at which nine small voids in ten are called."""
_FAINT_ROUNDS = 3


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Searched:
    """`part` has its defects filled in. `detectable_diameter_px` is None if there is no part."""

    regions: list[Region]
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
        stages: Those of STAGES to run, for ablations.
    """
    unit = float(np.abs(slices[:, ::4, ::4]).mean()) or 1.0
    state = _Search(np.multiply(slices, 1 / unit, dtype=np.float32), judge, min_score)
    if state.pyramid.material.any():
        if "contours" in stages:
            state.contours(0)
            state.cavities()
        if "thin" in stages:
            state.thin()
        if "coarse" in stages:
            state.contours(1)
            state.contours(2)
        if "faint" in stages:
            state.faint()
    regions = state.ledger.all_regions()
    return Searched(
        regions=[replace(r, contrast=r.contrast * unit) for r in regions if r.score >= min_score],
        part=~state.pyramid.air,
        detectable_diameter_px=state.detectable,
    )


class _Search:
    def __init__(self, raw: Floats, judge: Judge, min_score: float) -> None:
        self.raw, self.judge, self.min_score = raw, judge, min_score
        self.pyramid = Pyramid.of(raw)
        self.grey = self.pyramid.layers[0].grey
        self.blur, self.ledger = edge_blur(self.grey, self.pyramid.material), Ledger(self.grey)
        self.detectable: float | None = None
        self._airs = {1: self.pyramid.air, 2: (half := halved(self.pyramid.air)), 4: halved(half)}

    def contours(self, index: int) -> None:
        """Whatever a closed, sharp edge encloses, on the grid of layer `index`."""
        layer, binning = self.pyramid.layers[index], 2**index
        host = 0.6 * np.count_nonzero(~self._airs[binning])
        voxels, sizes, signs = [], [], []
        for sign, (tree, steepest) in layer.trees.items():
            nodes = steepest & (tree.steepness > 2.5 * layer.noise) & (tree.sizes >= 5 * binning)
            nodes &= ~tree.is_open & ((tree.sizes < host) | (sign < 0))
            groups = tree.groups(nodes)
            groups = groups.chosen(
                groups.sums(self._airs[binning].take(groups.voxels)) < 0.5 * groups.sizes
            )
            voxels.append(groups.voxels)
            sizes.append(groups.sizes)
            signs.append(np.full(len(groups), sign))
        groups = Groups.of_sizes(np.concatenate(voxels), np.concatenate(sizes), layer.grey.shape)
        if len(groups):
            grey = blur(self.ledger.cleaned_at(binning), 0.7) if index else self.grey
            kinds = np.concatenate(signs)
            found = self._described(grey, binning, layer.noise, groups, kinds, 0)
            clustered = (found.features["raggedness"] > np.log(27)) & (found.half_widths > 2)
            clustered &= (found.features["edge2"] > 0.25) & (found.features["over_noise"] > 1.8)
            if index == 0 and clustered.any():
                groups, sources = parted(groups, clustered)
                if len(groups) > len(found):
                    found = self._described(grey, binning, layer.noise, groups, kinds[sources], 0)
            # A crack is followed better by the next stage.
            self._settle(found.chosen(~self._is_crack(found)), grey)

    def cavities(self) -> None:
        """Empty spaces whose only way out is a crack, so that no contour closes round them."""
        groups = self.pyramid.cavities
        if len(groups):
            signs, noise = np.full(len(groups), -1), self.pyramid.layers[0].noise
            self._settle(self._described(self.grey, 1, noise, groups, signs, 0), self.grey)

    def thin(self) -> None:
        """Cracks and the smallest pores: what a running median takes out."""
        cleaned, level = self.ledger.cleaned, self.pyramid.level
        background = without_thin(cleaned)
        rest, valid = (
            blur(cleaned - background, _THIN_SMOOTHING),
            self.pyramid.solid & ~self.ledger.known,
        )
        scatter = np.maximum(local_scatter(rest, valid, _THIN_CELL), level / 1000)
        self._find_detectable(scatter, background[:, ::4, ::4][valid[:, ::4, ::4]])
        seeds, heights = peaks(rest, valid, scatter, _THIN_CELL, _THIN_SEED)
        order = np.argsort(-abs(heights))
        seeds, heights = seeds[order], heights[order]
        tops = rest.take(seeds)
        floors = tops * np.maximum(_THIN_FLOOR / abs(heights), 0.12)
        groups, grew = flooded(rest, valid, seeds, floors, rest.size, ridges=True)
        if len(groups):
            signs, heights = np.sign(heights[grew]).astype(int), heights[grew]
            mean = groups.sums(rest.take(groups.voxels)) / groups.sizes
            evidence = abs(heights), abs(mean), abs(mean / tops[grew])
            noise = self.pyramid.layers[0].noise
            found = self._described(cleaned, 1, noise, groups, signs, 1, evidence)
            self._settle(found, self.grey, background)

    def faint(self) -> None:
        """Blobs of every scale. A round calls only those that no likelier one lies near."""
        grey, level = self.ledger.cleaned_at(2), self.pyramid.level
        free = between_edges(grey, ~halved(~self.pyramid.solid), level)
        for round_number in range(1, _FAINT_ROUNDS + 1):
            blobs = find_blobs(grey, free, level / 4000)
            if not len(blobs.groups):
                return
            fine, smooth = blobs.smoothed[:2]
            noise, signs = noise_of(fine, level), np.sign(blobs.heights).astype(int)
            evidence = abs(blobs.heights), blobs.amplitudes, BLURS[blobs.scales]
            reaches = np.maximum(BLURS[blobs.scales] / 2.2, 1)
            found = self._described(
                fine, 2, noise, blobs.groups, signs, 2, evidence, reaches, ~free
            )
            found, scores = self._judged(found)
            apart = _apart(found, scores, 2.0 if round_number < _FAINT_ROUNDS else 0.6)
            last = not (scores[~apart] >= 0.5).any()
            chosen = apart & ((scores >= 0.5) | last)
            self._enter(found.chosen(chosen), scores[chosen], smooth, BLURS[1])
            if last:
                return
            free.put(found.groups.chosen(chosen).grown(3)[0].voxels, False)

    def _described(
        self,
        grey: Floats,
        binning: int,
        noise: float,
        groups: Groups,
        signs: Ints,
        stage: int,
        evidence: tuple[Floats, Floats, Floats] | None = None,
        reaches: Floats | None = None,
        air: Mask | None = None,
    ) -> Candidates:
        """`evidence` is a filter's height over the scatter, its amplitude, and a measure of form."""
        rows, columns = ((size / binning - 1) / 2 for size in self.grey.shape[1:])
        scene = Scene(
            grey=grey,
            air=self._airs[binning] if air is None else air,
            known=self.ledger.known_at(binning),
            binning=binning,
            noise=noise,
            level=self.pyramid.level,
            axis=(rows, columns),
        )
        ones = np.ones(len(groups))
        height, amplitude, form = evidence or (ones, ones * noise, ones)
        return describe(
            scene,
            groups,
            signs,
            ones * max(1, self.blur / binning / 1.3) if reaches is None else reaches,
            thin=ones * (stage == 1),
            faint=ones * (stage == 2),
            significance=np.log(height),
            marginal=np.minimum(height, 8) * (stage > 0),
            amplitude=np.log(amplitude / noise + 1e-3),
            form=np.log(form + 1e-3),
            noise=ones * np.log(noise / scene.level + 1e-3),
            blur=ones * np.log(self.blur),
        )

    def _is_crack(self, found: Candidates) -> Mask:
        return ~is_resolved(found, self.blur) & (found.features["raggedness"] > np.log(36))

    def _judged(self, found: Candidates) -> tuple[Candidates, Floats]:
        """Return the new candidates that score well enough to matter, and their scores."""
        new = self.ledger.is_new(found.groups, found.signs, found.binning)
        found = found.chosen(new & (found.explained < 0.5))
        scores = self.judge(found)
        worth = scores >= min(self.min_score, 0.5)
        return found.chosen(worth), scores[worth]

    def _settle(self, found: Candidates, grey: Floats, background: Floats | None = None) -> None:
        found, scores = self._judged(found)
        keep = likeliest(found, scores)
        width = max(self.blur / found.binning, 0.9) if found.binning > 1 else self.blur
        self._enter(found.chosen(keep), scores[keep], grey, width, background)

    def _enter(
        self,
        found: Candidates,
        scores: Floats,
        grey: Floats,
        width: float,
        background: Floats | None = None,
    ) -> None:
        """Size the candidates, whose grid shows a blur of `width`, and record them."""
        ledger, sure = self.ledger, scores >= 0.5
        if found.binning == 1 and sure.any():
            ledger.account_for(found.chosen(sure), width, background)
        wide = (found.binning > 1) | is_resolved(found, width) & (background is None)
        for is_sure, is_wide in np.ndindex(2, 2):
            if not (which := (sure == is_sure) & (wide == is_wide)).any():
                continue
            some = found.chosen(which)
            if is_wide:
                filling = by_contour(some, grey, width)
            else:
                behind = ledger.cleaned if is_sure or background is not None else without_thin(grey)
                behind = behind if background is None else background
                filling = by_attenuation(some, self.raw, grey, behind, ledger.filled, width)
            if is_sure:
                ledger.enter(some, filling, scores[which], self._is_crack(some))
            else:
                ledger.doubtful += as_regions(some, filling, scores[which], self.grey.shape)

    def _find_detectable(self, scatter: Floats, greys: Floats) -> None:
        """An empty ball's peak is the share of a Gaussian that lies within its radius."""
        if not len(greys):
            return
        needed = _NINE_IN_TEN * np.quantile(scatter, 0.98) / max(np.quantile(greys, 0.15), 1e-6)
        dimensions = 3 if len(self.grey) > 4 else 2
        radius = np.sqrt(2 * gammaincinv(dimensions / 2, min(needed, 0.7)))
        # A wider void is sought under more smoothing, whose noise falls by the 1.5th power.
        radius *= np.hypot(self.blur, _THIN_SMOOTHING) * max(1, needed / 0.7) ** (2 / 3)
        self.detectable = float(max(2 * radius, 1.5))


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
