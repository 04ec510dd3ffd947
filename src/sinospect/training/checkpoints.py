"""Checkpoints that a full disk or a kill cannot spoil, and that are checked before use."""

import io
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.plugins import TorchCheckpointIO
from torch import nn

from sinospect.detection.model_file import with_current_names
from sinospect.errors import InputError
from sinospect.io.results import write_whole

_NEEDED = {"state_dict", "optimizer_states", "lr_schedulers", "loops", "pytorch-lightning_version"}


class WholeCheckpoints(TorchCheckpointIO):
    """Lightning's own writer copies over the last checkpoint if /tmp is on another disk."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        buffer = io.BytesIO()
        torch.save(checkpoint, buffer)
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        write_whole(Path(path), buffer.getvalue())


def check_checkpoint(path: Path, learner: nn.Module) -> None:
    """Refuse a file from which `learner` cannot carry on."""
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
        if missing := _NEEDED - set(checkpoint):
            raise KeyError(missing)
        stored = with_current_names(checkpoint["state_dict"], "model.")
        for name, weights in learner.state_dict().items():
            if stored[name].shape != weights.shape:
                raise ValueError(name)
    except Exception:
        raise InputError(
            f"{path}: it is damaged, or no checkpoint of this model; "
            "restore it, or delete it to train from the start"
        ) from None
