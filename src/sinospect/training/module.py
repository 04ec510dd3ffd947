"""The Lightning module: loss, optimiser and loaders."""

import math
import random
from collections import deque
from typing import Any

import lightning
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader

from sinospect.detection.model import Model
from sinospect.errors import InputError
from sinospect.training.batches import Batch, Batches, NextSteps
from sinospect.training.refinement_batches import BatchBackprojection, share_loss
from sinospect.training.schedule import Schedule

_REPLAY_MEMORY = 256


def path_loss(predicted: Tensor, target: Tensor) -> Tensor:
    """Huber loss on the path lengths, and on their slopes, which are what the vote responds to."""
    error = predicted - target
    slope = error[..., 2:] - error[..., :-2]
    level_loss = functional.smooth_l1_loss(error, torch.zeros_like(error), beta=2.0)
    return 0.1 * level_loss + 0.5 * functional.smooth_l1_loss(slope, torch.zeros_like(slope))


class Learner(lightning.LightningModule):
    def __init__(self, model: Model, batches: Batches, schedule: Schedule) -> None:
        super().__init__()
        self.model, self.batches, self.schedule = model, batches, schedule
        self.votes = BatchBackprojection(model.features.columns) if model.refinement else None

    def _loss(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Return the loss, and the predicted and the true mask."""
        if self.model.features.reads_slices:
            logits = self.model.network(batch["slice"])
            return share_loss(logits, batch["shares"]), logits > 0, batch["shares"] > 0.5
        strip = batch["strip"]
        inputs, mask, paths = strip[:, :-3], strip[:, -3], strip[:, -2:]
        output = self.model.network(inputs.contiguous(memory_format=torch.channels_last))
        loss = functional.binary_cross_entropy_with_logits(output[:, 0], mask)
        loss = self.schedule.mask_weight * loss
        if self.model.predicts_paths:
            loss = loss + path_loss(output[:, 1:], paths)
        if self.model.refinement and self.votes:
            shares = self.model.refinement(self.votes(output[:, 1:].detach(), batch))
            loss = loss + share_loss(shares, batch["shares"])
        return loss, output[:, 0] > 0, mask > 0.5

    def _score(self, batch: Batch, split: str) -> Tensor:
        loss, found, true = self._loss(batch)
        iou = ((found & true).sum() + 1) / ((found | true).sum() + 1)
        self.log_dict(
            {f"{split}_loss": loss, f"{split}_iou": iou},
            on_step=False,
            on_epoch=True,
            batch_size=len(true),
            sync_dist=True,
        )
        return loss

    def on_train_epoch_start(self) -> None:
        self._recent: deque[Batch] = deque(maxlen=_REPLAY_MEMORY)

    def training_step(self, batch: Batch) -> Tensor:
        if self.schedule.replay:
            self._recent.append(batch)
            again = random.Random(self.global_step).choices(self._recent, k=self.schedule.replay)
            batch = {key: torch.cat([each[key] for each in (batch, *again)]) for key in batch}
        return self._score(batch, "train")

    def on_train_epoch_end(self) -> None:
        if not all(weights.isfinite().all() for weights in self.model.parameters()):
            raise InputError(
                "the training diverged; lower training.learning_rate, or for data at a scale of "
                "its own add model.features.scale=null"
            )

    def validation_step(self, batch: Batch) -> None:
        self._score(batch, "val")

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.AdamW(
            self.parameters(),
            lr=self.schedule.learning_rate,
            betas=(0.9, 0.99 if self.schedule.anneal else 0.999),
            weight_decay=self.schedule.weight_decay,
            foreach=True,
        )
        # A plain function, since the scheduler would put a bound method's object in checkpoints.
        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda n: self.schedule.rate(n))
        return [optimizer], [{"scheduler": scheduler, "interval": "step"}]

    def train_dataloader(self) -> DataLoader[Batch]:
        count = math.ceil(self.schedule.steps / self.schedule.stages)
        return DataLoader(
            self.batches,
            batch_size=None,
            sampler=NextSteps(lambda: self.global_step, count, self.global_rank),
            num_workers=self.schedule.workers or 0,
            persistent_workers=bool(self.schedule.workers),
            pin_memory=self.device.type == "cuda",
        )

    def val_dataloader(self) -> DataLoader[Batch]:
        return DataLoader(self.batches.validation(), self.batches.size)  # type: ignore[arg-type]
