"""Weights & Biases, if the config asks for it. CSV logs are always written."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from omegaconf import DictConfig
from PIL import Image

from sinospect.errors import InputError
from sinospect.experiments.build import plain
from sinospect.experiments.folder import RunFolder

if TYPE_CHECKING:
    from lightning.pytorch.loggers import WandbLogger


@dataclass(frozen=True)
class Tracker:
    loggers: list["WandbLogger"]

    def results(self, metrics: dict[str, Any], plots: dict[str, bytes]) -> None:
        for logger in self.loggers:
            numbers = {f"test/{k}": v for k, v in metrics.items() if isinstance(v, int | float)}
            logger.log_metrics(numbers)
            for title, png in plots.items():
                logger.log_image(title, [Image.open(io.BytesIO(png))])


@contextmanager
def tracking(cfg: DictConfig, folder: RunFolder, run_id: str) -> Iterator[Tracker]:
    """Open or resume a W&B run, and close it afterwards so that a sweep's next job has its own."""
    if not cfg.logger:
        yield Tracker([])
        return
    if find_spec("wandb") is None:
        raise InputError("logger=wandb needs the wandb package; run pip install wandb")
    from lightning.pytorch.loggers import WandbLogger
    from wandb.errors import Error

    from sinospect.training.fit import own_processes

    own_processes()
    options = {"id": run_id} | plain(cfg.logger)
    logger = WandbLogger(save_dir=folder.path, config=plain(cfg), **options)
    try:
        run = logger.experiment
    except Error as error:
        raise InputError(f"W&B: {error}; run wandb login, or add logger.offline=true") from None
    failed = True
    try:
        yield Tracker([logger])
        failed = False
    finally:
        run.finish(exit_code=int(failed))
