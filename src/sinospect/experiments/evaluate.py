"""The evaluation step of an experiment, with its report."""

from typing import Any

from omegaconf import DictConfig, OmegaConf
from tqdm import tqdm

from sinospect.datasets.dataset import Dataset
from sinospect.evaluation.evaluate import evaluate as score
from sinospect.experiments.build import plain
from sinospect.experiments.detectors import (
    load_model,
    make_detector,
    needs_model,
    sinogram_detector,
)
from sinospect.experiments.folder import LOGS, METRICS, REPORT, RunFolder
from sinospect.io.results import to_json, write_whole
from sinospect.report.run import run_plots, run_report
from sinospect.training.curves import read_curves


def evaluate(
    cfg: DictConfig, dataset: Dataset, folder: RunFolder, output: RunFolder
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """Score the run in `folder` on the test split, into `output`. Return the metrics and plots."""
    model = load_model(cfg, folder) if needs_model(cfg) else None
    detector = make_detector(cfg, model, dataset)
    others = cfg.evaluation.other_stages
    samples = tqdm(dataset.samples("test"), "Testing", leave=False, unit=" sinograms", disable=None)
    evaluation = score(
        detector,
        samples,
        dataset.clean_samples(cfg.sizes.clean),
        cfg.evaluation.min_score,
        cfg.evaluation.true_evidence,
        {name: sinogram_detector(others[name], model) for name in others} if model else None,
    )
    plots = run_plots(evaluation, read_curves(folder / LOGS))
    config = OmegaConf.to_yaml(cfg, resolve=True)
    write_whole(output / REPORT, run_report(cfg.name, evaluation, plots, config))
    context = {"trained_for": model and model.trained_for, "config": plain(cfg)}
    if model is None:
        context["detector"] = repr(getattr(detector, "segment", detector))
    write_whole(output / METRICS, to_json(evaluation.metrics | context))
    return evaluation.metrics, plots
