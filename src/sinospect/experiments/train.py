"""The training step of an experiment."""

import inspect
import os
from collections.abc import Sequence
from dataclasses import replace
from time import perf_counter
from typing import TYPE_CHECKING

import torch
from omegaconf import DictConfig

from sinospect.datasets.dataset import Dataset
from sinospect.detection.model import PACKAGED, Model
from sinospect.detection.network import UNet
from sinospect.detection.own_classes import OwnClass, imported
from sinospect.errors import InputError
from sinospect.experiments.build import build, plain
from sinospect.experiments.folder import CHECKPOINTS, LOGS, MODEL, RunFolder, recipe
from sinospect.io.results import write_whole
from sinospect.training.schedule import Schedule

if TYPE_CHECKING:
    from lightning.pytorch.loggers import Logger

_MOST_SCORED = 200
"""Scorers are fitted again on as many scans as the networks saw, up to this."""


def trained_model(file: str, network: OwnClass | None = None) -> Model:
    """Load a model file, or "packaged". Run folders record this function by its full name."""
    path = PACKAGED if file == "packaged" else str(file)
    return Model.load(path, network and network.factory).train()


def new_model(cfg: DictConfig) -> Model:
    """Return the model that a training starts from."""
    own = {}
    if cfg.network:
        settings = {key: each for key, each in plain(cfg.network).items() if key != "_convert_"}
        own["network"] = OwnClass(imported(settings.pop("_target_")), settings)
    model = build(cfg, "model", **own)
    if not isinstance(model, Model):
        raise InputError(
            "model._target_ makes no sinospect.Model; for a network, set network._target_"
        )
    if type(model) is not Model:
        known = ("_target_", *inspect.signature(Model).parameters)
        model.settings = {key: each for key, each in plain(cfg.model).items() if key not in known}
    return model


def train(
    cfg: DictConfig, dataset: Dataset, folder: RunFolder, loggers: Sequence["Logger"] = ()
) -> None:
    """Train the model and save it, carrying on from the folder's checkpoint if there is one."""
    schedule: Schedule = build(cfg, "training")
    if schedule.workers is None:
        spare = max(0, (os.cpu_count() or 1) - 2)
        schedule = replace(schedule, workers=min(spare, 14) if torch.cuda.is_available() else 0)
    torch.manual_seed(cfg.seed)
    model, loss = new_model(cfg), build(cfg, "loss") if cfg.loss else None
    tall, wide = model.network.multiple
    strips = isinstance(model.network, UNet) and model.refinement is None
    if strips and (schedule.strip[0] % tall or schedule.strip[1] % wide):
        raise InputError(
            f"training.strip={list(schedule.strip)} does not fit this network; "
            f"give multiples of [{tall}, {wide}]"
        )
    schedule.check_held(cfg.sizes.val)

    from sinospect.training.batches import Batches
    from sinospect.training.fit import fit
    from sinospect.training.judges import refit_judges
    from sinospect.training.module import Learner
    from sinospect.training.scores import refit_scores

    batches = Batches(
        dataset=dataset,
        features=model.features,
        size=schedule.batch_size,
        strip=schedule.strip,
        seed=cfg.seed,
        whole=model.refinement is not None,
    )
    learner, start = Learner(model, batches, schedule, loss), perf_counter()
    device = fit(learner, folder / CHECKPOINTS, folder / LOGS, loggers, **build(cfg, "trainer"))
    if model.scorers:
        count = min(_MOST_SCORED, schedule.steps * schedule.batch_size)
        refit_scores(model.eval(), dataset, count)
        refit_judges(model, dataset, count)
    model.trained_for = recipe(cfg) | {"device": device, "seconds": round(perf_counter() - start)}
    write_whole(folder / MODEL, model.to_bytes())
