"""The detector that a config describes."""

from dataclasses import replace
from typing import TYPE_CHECKING

from omegaconf import DictConfig

from sinospect.baselines.slices import SliceDetector
from sinospect.datasets.dataset import Dataset
from sinospect.datasets.parts import PartsDataset
from sinospect.datasets.planted import PlantedDataset
from sinospect.defects import Detector
from sinospect.detection.detector import (
    SinogramDetector,
    analysis_of,
    best_separation,
)
from sinospect.detection.search import SCORER
from sinospect.errors import InputError
from sinospect.evaluation.evaluate import check_beam
from sinospect.experiments.build import build
from sinospect.experiments.folder import MODEL, RunFolder
from sinospect.inspection.detect import DefaultDetector
from sinospect.simulation.sample import Sample

if TYPE_CHECKING:  # a baseline without a network loads no torch
    from sinospect.detection.model import Model


def needs_model(cfg: DictConfig) -> bool:
    return not cfg.detector or cfg.detector.get("segment") == "network"


def check_detector(cfg: DictConfig) -> None:
    """Refuse a bad setting of the later stages, before a training that would precede them."""
    if "_target_" in cfg.detector:
        build(cfg, "detector")
    elif unknown := set(cfg.detector) - {"segment"}:
        raise InputError(
            f"detector.{unknown.pop()!s} is a setting of no class; "
            "choose one with detector=NAME or detector._target_=module.Class"
        )
    for stages in (cfg, *cfg.evaluation.other_stages.values()):
        build(stages, "separation")
        build(stages, "analysis")


def load_model(cfg: DictConfig, folder: RunFolder) -> "Model":
    """Open the run's model. Naming a user's class in the config lets a file be opened with it."""
    from sinospect.detection.model import PACKAGED, Model

    if cfg.model_file is None and not (folder / MODEL).exists():
        raise InputError(
            f"{folder.path}: it holds no model; give the output_dir of a training, "
            "or model_file=FILE, or model_file=packaged"
        )
    path = PACKAGED if cfg.model_file == "packaged" else cfg.model_file or folder / MODEL
    targets = [(cfg.get(group) or {}).get("_target_") for group in ("network", "model")]
    named = [each for each in targets if each and not each.startswith("sinospect.")]
    return Model.load(path, named, "cpu" if cfg.trainer.accelerator == "cpu" else "auto")


def sinogram_detector(stages: DictConfig, model: "Model") -> SinogramDetector:
    """An empty `separation` or `analysis` is the best one for the model and the scan."""
    return SinogramDetector(
        model.segment,
        build(stages, "separation") if stages.separation else best_separation(model),
        build(stages, "analysis") if stages.analysis else analysis_of(model),
    )


def make_detector(cfg: DictConfig, model: "Model | None", dataset: Dataset) -> Detector:
    if model is not None and "_target_" not in cfg.detector:
        as_detect = SCORER in model.scorers or isinstance(dataset, PlantedDataset)
        if as_detect and not (cfg.detector or cfg.separation or cfg.analysis):
            return DefaultDetector(model)  # the scores are to foretell what `detect` finds
        return sinogram_detector(cfg, model)
    detector = build(cfg, "detector")
    if model is not None:
        return detector.with_model(model)
    if isinstance(detector, SliceDetector) and hasattr(detector.segment, "tuned"):
        return replace(
            detector, segment=detector.segment.tuned(detector, _validation(dataset, detector))
        )
    return (
        detector.tuned(_validation(dataset, detector)) if hasattr(detector, "tuned") else detector
    )


def _validation(dataset: Dataset, detector: Detector) -> list[Sample]:
    if isinstance(dataset, PartsDataset):  # a fair baseline is tuned on parts like the test's
        dataset = replace(dataset, family=dataset.test_family)
    if samples := list(dataset.samples("val")):
        check_beam(detector, samples[0])
        return samples
    raise InputError("this detector is tuned on validation data; add some")
