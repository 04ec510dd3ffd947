"""Experiments from Python: the steps of the command line, which return their results."""

import inspect
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra import compose, initialize_config_module
from omegaconf import DictConfig

from sinospect.errors import InputError
from sinospect.experiments.arguments import hydra_arguments, literal, repeatable
from sinospect.experiments.folder import METRICS, RunFolder
from sinospect.experiments.launch import CONFIGS, find_own_code, one_line_errors
from sinospect.experiments.steps import perform
from sinospect.io.results import made_if_used

if TYPE_CHECKING:
    from sinospect.detection.model import Model


@dataclass(frozen=True, repr=False)
class Run:
    """A finished step of an experiment.

    Attributes:
        folder: Where its files are.
        config: Its settings.
        metrics: What metrics.json holds. After a training alone it is empty.
    """

    folder: Path
    config: DictConfig
    metrics: dict[str, Any]

    @cached_property
    def model(self) -> "Model | None":
        """The model that was trained or scored, or None if the detector needs none."""
        from sinospect.experiments.detectors import load_model, needs_model

        needed = self.config.study is None and needs_model(self.config)
        return load_model(self.config, RunFolder(self.folder)) if needed else None

    def __repr__(self) -> str:
        known = [key for key in ("iou", "correct") if self.metrics.get(key) is not None]
        scores = "".join(f", {key}={self.metrics[key]:.3f}" for key in known)
        return f"Run({str(self.folder)!r}{scores})"


def run(*overrides: str, config_dir: str | Path | None = None, **settings: Any) -> Run:
    """Train an experiment's model and score it, as `sinospect run` does.

    Args:
        overrides: As on the command line, such as "training.steps=300". None may be a sweep.
        config_dir: A folder with further choices for the config groups.
        settings: Overrides as keywords, such as `experiment="smoke"` or `output_dir=path`. A
            class or a function stands for a group's `_target_`, as in `network=MyNetwork`.

    Returns:
        The run, with its `model`, its `metrics` and its `folder`.

    Raises:
        InputError: A setting does not fit, or the folder holds results already.

    Example:
        >>> import tempfile, sinospect
        >>> done = sinospect.run(experiment="smoke", output_dir=tempfile.mkdtemp())
        Saved ...
        >>> done.metrics["sinograms"], done.model.predicts_paths
        (4, True)
    """
    return _do("run", overrides, config_dir, settings)


def train(*overrides: str, config_dir: str | Path | None = None, **settings: Any) -> Run:
    """Train an experiment's model, or carry on with one that was stopped. See `run`."""
    return _do("train", overrides, config_dir, settings)


def evaluate(*overrides: str, config_dir: str | Path | None = None, **settings: Any) -> Run:
    """Score the model in `output_dir`, with that run's settings, or a `model_file`. See `run`."""
    return _do("evaluate", overrides, config_dir, settings)


def _do(
    step: str, overrides: tuple[str, ...], config_dir: str | Path | None, settings: dict[str, Any]
) -> Run:
    given = [*overrides, *_as_overrides(settings)]
    with one_line_errors(), initialize_config_module(CONFIGS, version_base="1.3"):
        line, flags = hydra_arguments(
            step, given + [f"--config-dir={config_dir}"] * bool(config_dir)
        )
        if flags:
            raise InputError(f"{flags[0]} is no override; write settings as in 'seed=1'")
        cfg = compose("config", line)
        cfg.output_dir = cfg.output_dir  # it may hold the time
    find_own_code(line)
    folder = RunFolder(Path(cfg.output_dir).absolute())
    with one_line_errors(), made_if_used(folder.path):
        perform(cfg, folder, repeatable(line))
    metrics = {} if step == "train" else json.loads((folder / METRICS).read_bytes())
    return Run(folder.path, cfg, metrics)


def _as_overrides(settings: dict[str, Any]) -> Iterator[str]:
    for key, value in settings.items():
        if inspect.isclass(value) or inspect.isfunction(value):
            yield f"{key}._target_={literal(f'{value.__module__}.{value.__qualname__}')}"
            yield from [f"++{key}._partial_=true"] * inspect.isfunction(value)
        elif isinstance(value, dict):
            yield from _as_overrides({f"{key}.{name}": each for name, each in value.items()})
        else:
            yield f"{key}={_text(value)}"


def _text(value: Any) -> str:
    if isinstance(value, str | os.PathLike):
        return literal(os.fspath(value))
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_text, value))}]"
    if value is None or isinstance(value, int | float):
        return "null" if value is None else str(value)
    raise InputError(f"{type(value).__name__} is no setting; give a class, not an instance of it")
