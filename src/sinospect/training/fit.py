"""Running a training, or carrying on with one that was stopped."""

import logging
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import LambdaCallback, ModelCheckpoint, ProgressBar
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities import rank_zero_only
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from torch.multiprocessing import ProcessRaisedException
from tqdm import tqdm

from sinospect.errors import InputError
from sinospect.training.checkpoints import WholeCheckpoints, check_checkpoint
from sinospect.training.curves import log_step
from sinospect.training.module import Learner

_NEEDLESS_ADVICE = (
    ".*does not have many workers",
    ".*exists and is not empty",
    ".*smaller than the logging interval",
    ".*LeafSpec",
    ".*dirpath has changed",  # a run folder may be moved
    ".*Total length of `DataLoader` across ranks is zero",  # validation is optional
)


def _hush(*_: Any, **__: Any) -> None:
    """Keep Lightning to its real warnings, in this process."""
    for name in ("lightning.pytorch", "lightning.pytorch.utilities.rank_zero"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for advice in _NEEDLESS_ADVICE:
        warnings.filterwarnings("ignore", advice)


class _Progress(ProgressBar):
    """One bar for the whole budget of steps. In a log file it moves twice a minute."""

    _bar = tqdm(disable=True)
    _shown = True

    def disable(self) -> None:
        self._shown = False

    def on_train_start(self, trainer: lightning.Trainer, *_: Any) -> None:
        self._bar = tqdm(
            desc="Training",
            total=trainer.max_steps,
            initial=trainer.global_step,
            unit="step",
            mininterval=0.5 if sys.stderr.isatty() else 30,
            maxinterval=60,
            disable=not self._shown,
        )

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        self._bar.update()

    def on_validation_end(self, trainer: lightning.Trainer, *_: Any) -> None:
        self._bar.set_postfix(val_iou=float(trainer.callback_metrics["val_iou"]), refresh=False)

    def on_train_end(self, *_: Any) -> None:
        self._bar.close()

    def on_exception(self, *_: Any) -> None:
        self._bar.close()


def _log_stage(logs: Path, trainer: lightning.Trainer, _: Learner) -> None:
    """Lightning's CSV logger begins a new file, or empties the old, when a training resumes."""
    values = {name: float(value) for name, value in trainer.callback_metrics.items()}
    if trainer.is_global_zero:
        log_step(logs, trainer.global_step - 1, values)


def own_processes() -> LightningEnvironment:
    """Make this process the first of its training, whatever task of a Slurm job it is.

    Left to itself, Lightning would take ranks and ports from Slurm, and expect it to start them.
    """
    environment = LightningEnvironment()
    environment.set_global_rank(0)
    rank_zero_only.rank = 0  # type: ignore[attr-defined]
    return environment


def precision_for(accelerator: str) -> str:
    """Choose bf16 where the hardware computes in it; emulated, it is slower than fp32."""
    if accelerator == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return "bf16-mixed" if native else "32-true"


def fit(
    learner: Learner, folder: Path, logs: Path, loggers: Sequence[Logger], **options: Any
) -> str:
    """Train `learner.model` in place, from the checkpoint in `folder` if there is one.

    CSV logs go into `logs`. `options` go to Lightning's Trainer; the accelerator and the
    precision may be "auto". The result names the device.
    """
    if options.get("accelerator", "auto") == "auto":
        options["accelerator"] = "cuda" if torch.cuda.is_available() else "cpu"
    if options.get("precision", "auto") == "auto":
        options["precision"] = precision_for(options["accelerator"])
    if options.get("devices", 1) != 1:  # Lightning's own choice would run the command line again
        options.setdefault("strategy", "ddp_spawn")
    latest = folder / "latest.ckpt"
    if latest.exists():
        check_checkpoint(latest, learner)
    checkpoints = ModelCheckpoint(
        folder, latest.stem, save_on_train_epoch_end=True, enable_version_counter=False
    )
    hooks = LambdaCallback(setup=_hush, on_train_epoch_end=partial(_log_stage, logs))
    progress = [_Progress()] if options.get("enable_progress_bar", True) else []
    with warnings.catch_warnings(), _plain_endings():
        _hush()
        try:
            trainer = lightning.Trainer(
                max_steps=learner.schedule.steps,
                max_epochs=-1,
                callbacks=[hooks, checkpoints, *progress],
                plugins=[WholeCheckpoints(), own_processes()],
                default_root_dir=folder,  # under Slurm, any hpc_ckpt_* in it would be resumed
                logger=list(loggers) or False,
                num_sanity_val_steps=0,
                use_distributed_sampler=False,
                enable_model_summary=False,
                **options,
            )
        except (MisconfigurationException, TypeError, ValueError) as error:
            raise InputError(f"trainer: {' '.join(str(error).split())}") from None
        try:
            trainer.fit(learner, ckpt_path=latest if latest.exists() else None, weights_only=True)
        except BaseException:
            if trainer.strategy.launcher:  # its processes would train on after a signal to this one
                trainer.strategy.launcher.kill(getattr(signal, "SIGKILL", signal.SIGTERM))
            raise
    return torch.cuda.get_device_name() if options["accelerator"] == "cuda" else "cpu"


@contextmanager
def _plain_endings() -> Iterator[None]:
    """Undo what Lightning and torch make of a signal, and of a refusal in another process."""
    try:
        yield
    except SystemExit:  # after SIGTERM its status would be 0
        raise KeyboardInterrupt from None
    except torch.OutOfMemoryError:
        raise InputError("the device's memory is full; lower training.batch_size") from None
    except (InputError, ProcessRaisedException) as error:
        _, remote, cause = str(error).rpartition(f"{InputError.__name__}: ")
        if not remote:
            raise
        raise InputError(cause.strip()) from None
