"""What every stage does with its candidates: it describes, scores, sizes and records them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sinospect.arrays import Floats, Ints, Mask
from sinospect.detection.search.filters import binned, blur, without_thin
from sinospect.detection.search.groups import Groups
from sinospect.detection.search.ledger import Ledger, as_regions, likeliest
from sinospect.detection.search.profiles import Candidates, Scene, describe
from sinospect.detection.search.pyramid import SMOOTHING, Pyramid
from sinospect.detection.search.sizing import (
    by_attenuation,
    by_contour,
    edge_blur,
    hardening_loss,
    is_resolved,
)

Judge = Callable[[Candidates], Floats]
"""Gives each candidate's probability of being a defect."""


@dataclass(frozen=True)
class Evidence:
    """What a filter of `width` voxels saw of each candidate. `heights` are over the scatter."""

    width: float | Floats
    heights: Floats
    amplitudes: Floats
    forms: Floats


class Bench:
    """One volume under search. `blur` is the deviation of its edges, and `level` its usual grey."""

    def __init__(self, raw: Floats, pyramid: Pyramid, judge: Judge, min_score: float) -> None:
        self.pyramid, self.level, self._grey = pyramid, pyramid.level, pyramid.layers[0].grey
        self.blur, self.ledger = edge_blur(self._grey, pyramid.material), Ledger(self._grey)
        self._raw, self._judge, self._least = raw, judge, min(min_score, 0.5)
        self._airs = [pyramid.air]
        self._loss = hardening_loss(pyramid.layers[2].grey, self.air_at(4))

    def air_at(self, binning: int) -> Mask:
        return binned(self._airs, binning)

    def _grey_at(self, binning: int) -> Floats:
        return blur(self.ledger.cleaned_at(binning), SMOOTHING) if binning > 1 else self._grey

    def scene(self, binning: int, **instead: Any) -> Scene:
        """Return the volume on one grid, with the defects so far accounted for."""
        rows, columns = ((size / binning - 1) / 2 for size in self._grey.shape[1:])
        scene = Scene(
            grey=instead["grey"] if "grey" in instead else self._grey_at(binning),
            air=self.air_at(binning),
            known=self.ledger.known_at(binning),
            binning=binning,
            noise=self.pyramid.layers[binning.bit_length() - 1].noise,
            level=self.level,
            axis=(rows, columns),
            surroundings=self.pyramid.surroundings,
        )
        return replace(scene, **instead)

    def described(
        self,
        groups: Groups,
        signs: Ints,
        binning: int = 1,
        scene: Scene | None = None,
        *,
        thin: Evidence | None = None,
        faint: Evidence | None = None,
    ) -> Candidates | None:
        """Measure the groups that repeat no defect found before, if there are any."""
        new = self.ledger.is_new(groups, signs, binning)
        if not new.any():
            return None
        scene = scene or self.scene(binning, **({"grey": self.ledger.cleaned} if thin else {}))
        ones = np.ones(len(groups))
        seen = thin or faint or Evidence(0, ones, ones * scene.noise, ones)
        more = {
            "thin": ones * seen.width * bool(thin),
            "faint": ones * bool(faint),
            "significance": np.log(np.minimum(abs(seen.heights), 100)),
            "marginal": np.minimum(abs(seen.heights), 8),
            "amplitude": np.log(np.clip(seen.amplitudes / scene.noise, 1e-3, 100)),
            "form": np.log(seen.forms + 1e-3),
            "noise": ones * np.log(scene.noise / scene.level + 3e-3),
            "blur": ones * np.log(self.blur),
        }
        reaches = ones * np.maximum(seen.width / 2.2 if faint else self.blur / binning / 1.3, 1)
        more = {name: values[new] for name, values in more.items()}
        return describe(scene, groups.chosen(new), signs[new].astype(int), reaches[new], **more)

    def is_crack(self, found: Candidates) -> Mask:
        thin = ~is_resolved(found, self.blur) | (found.features["thin"] > 0)
        return thin & found.is_long

    def judged(self, found: Candidates) -> tuple[Candidates, Floats]:
        """Return the candidates that score well enough to matter, and their scores."""
        found = found.chosen(found.explained < 0.5)
        scores = self._judge(found)
        return found.chosen(scores >= self._least), scores[scores >= self._least]

    def settle(self, found: Candidates | None, background: Floats | None = None) -> None:
        """Record the likeliest candidates. Thin ones come with their `background`."""
        if not found:
            return
        found, scores = self.judged(found)
        if found:
            keep, binning = likeliest(found, scores), found.binning
            width = max(self.blur / binning, 0.9) if binning > 1 else self.blur
            self.enter(found.chosen(keep), scores[keep], self._grey_at(binning), width, background)

    def enter(
        self,
        found: Candidates,
        scores: Floats,
        grey: Floats,
        width: float,
        background: Floats | None = None,
    ) -> None:
        """Size the candidates on `grey`, whose blur is `width`, and record them."""
        ledger, sure = self.ledger, scores >= 0.5
        taken = ledger.known.copy()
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
                behind = background
                if behind is None:
                    behind = ledger.cleaned if is_sure else without_thin(grey)
                filling = by_attenuation(some, self._raw, grey, behind, taken, width, self._loss)
            if is_sure:
                ledger.enter(some, filling, scores[which], self.is_crack(some))
            else:
                ledger.doubtful += as_regions(some, filling, scores[which], self._grey.shape)
