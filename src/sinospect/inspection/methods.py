"""Which way a scan is inspected, given a model or a detector."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sinospect.arrays import Floats
from sinospect.defects import Detector
from sinospect.defects.region import Findings
from sinospect.detection.incomplete import IncompleteDetector, is_incomplete
from sinospect.detection.model_file import PACKAGED, ModelFile
from sinospect.detection.scoring import Scorer
from sinospect.detection.search import SCORER
from sinospect.detection.search.profiles import Candidates
from sinospect.inspection.row_by_row import OnParallelRays, Row, inspect_rows
from sinospect.inspection.slabs import search_scan
from sinospect.scans.prepared import Prepared
from sinospect.tomography.cone import ConeBeam

if TYPE_CHECKING:  # it loads torch, which the search does without
    from sinospect.detection.model import Model


@dataclass(frozen=True, kw_only=True)
class Method:
    """A model, its file, or None for the packaged one; or else a `detector` of the user's own.

    A model with a scorer for the search, as the packaged one and those fine-tuned from it have,
    searches complete scans and reconstructs the others iteratively. Any other model runs its
    three stages on every scan.
    """

    model: "Model | str | Path | None" = None
    network: Any = None
    device: str | None = None
    detector: Detector | None = None

    def check(self) -> None:
        """Refuse a model that cannot be used, before any scan is read."""
        if self.detector is None and (SCORER not in self._scorers or self.network or self.device):
            self._loaded()

    def inspect(self, scan: Prepared, min_score: float, progress: bool = False) -> Findings:
        scorer = None if self.detector else self._scorers.get(SCORER)
        incomplete = is_incomplete(scan.geometry)
        if scorer and not incomplete:
            return _described(search_scan(scan, _Judge(scorer), min_score, progress), "search")
        if scorer and isinstance(scan.geometry, ConeBeam):
            found = search_scan(scan, _Judge(scorer), min_score, progress)
            doubt = (
                "the views are too few, or the arc too short, for a cone beam without a reference"
            )
            return _described(replace(found, doubts=(*found.doubts, doubt)), "search")
        if scorer:
            found = inspect_rows(scan, _OnMeasuredRays(self._scorers), min_score, progress)
            return _described(found, "few views")
        if self.detector:
            size = getattr(self.detector, "detectable_diameter_px", None)
            found = inspect_rows(scan, OnParallelRays(self.detector, size), min_score, progress)
            return _described(found, "own detector")

        from sinospect.detection.network import side_by_side

        with side_by_side():  # even for one row, whose last digits would depend on the cores
            found = inspect_rows(scan, _OwnTask(self._loaded()), min_score, progress)
        return _described(found, "networks")

    @property
    def _scorers(self) -> dict[str, Scorer]:
        model = self.model or PACKAGED
        return (_read(*_version(model)) if isinstance(model, str | Path) else model).scorers

    def _loaded(self) -> "Model":
        model = self.model or PACKAGED
        if isinstance(model, str | Path):
            named = tuple(self.network) if isinstance(self.network, list) else self.network
            return _load(*_version(model), named, self.device)
        if self.device:
            from sinospect.detection.devices import choose_device

            return model.to(choose_device(self.device))
        return model


@dataclass(frozen=True)
class _Judge:
    scorer: Scorer

    def __call__(self, found: Candidates) -> Floats:
        return self.scorer(found.features)


@dataclass(frozen=True)
class _OnMeasuredRays:
    scorers: dict[str, Scorer]

    def __call__(self, row: Row) -> Findings:
        return IncompleteDetector(self.scorers).findings(*row.measured, row.grid)


@dataclass(frozen=True)
class _OwnTask:
    """Runs a model's three stages. It vouches for the smallest defect that it was trained on."""

    model: "Model"

    def __call__(self, row: Row) -> Findings:
        from sinospect.detection.detector import default_detector

        data = self.model.trained_for.get("data", {})
        radii = list(_least_radii(data))
        detector = OnParallelRays(default_detector(self.model), 2 * max(radii) if radii else None)
        return replace(detector(row), doubts=self._doubts(row, data))

    def _doubts(self, row: Row, data: dict[str, Any]) -> tuple[str, ...]:
        """A model that reads every view at a fixed scale knows only scans like its own."""
        (sinogram, geometry), features, doubts = row.parallel, self.model.features, []
        highest = float(np.quantile(sinogram[::8, ::4], 0.99))
        if features.scale and not 0.1 < highest / features.scale < 10:
            doubts.append(
                f"the model was trained on line integrals of about {features.scale:g}, "
                f"and this scan's reach {highest:.2g}"
            )
        views = data.get("views")
        if features.views is None and views and not 0.5 <= geometry.directions / views <= 2:
            doubts.append(
                f"the model was trained on {views} views, and this scan has {geometry.directions}"
            )
        return tuple(doubts)


def _least_radii(settings: Any) -> list[float]:
    if not isinstance(settings, dict):
        return []
    own = settings.get("radius_px") or []
    return [*own[:1], *(radius for each in settings.values() for radius in _least_radii(each))]


def _described(found: Findings, method: str) -> Findings:
    return replace(found, details=found.details | {"method": method})


def _version(path: str | Path) -> tuple[Path, int]:
    """A file that has been written again since it was read is another one."""
    path = Path(path)
    return path, hash((path.resolve(), path.stat().st_mtime_ns)) if path.exists() else 0


@lru_cache(4)
def _read(path: Path, _: int) -> ModelFile:
    return ModelFile.read(path)


@lru_cache(4)
def _load(path: Path, _: int, network: Any, device: str | None) -> "Model":
    from sinospect.detection.model import Model

    return Model.load(path, network, device)
