"""The Lightning module: loss, optimiser and loaders."""

import math
import random
from collections import deque
from typing import Any

import lightning
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from sinospect.detection.model import Model
from sinospect.detection.model_file import with_current_names
from sinospect.errors import InputError
from sinospect.training.batches import Batch, Batches, NextSteps
from sinospect.training.losses import Loss, RayLoss, share_loss
from sinospect.training.refinement_batches import BatchBackprojection
from sinospect.training.schedule import Schedule

_REPLAY_MEMORY = 256


class Learner(lightning.LightningModule):
    """`loss` takes the place of the built-in one for the model's first network."""

    def __init__(
        self, model: Model, batches: Batches, schedule: Schedule, loss: Loss | None = None
    ) -> None:
        super().__init__()
        self.model, self.batches, self.schedule = model, batches, schedule
        built_in = share_loss if model.features.reads_slices else RayLoss(schedule.mask_weight)
        self.loss = built_in if loss is None else loss
        self.backproject = model.refinement and BatchBackprojection(model.features.columns)
        self._best: dict[str, Any] = {"iou": -1.0}

    def _loss(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Return the loss, and the predicted and the true mask."""
        if self.model.features.reads_slices:
            logits, shares = self.model.network(batch["slice"]), batch["shares"]
            return _one_number(self.loss(logits, shares)), logits > 0, shares > 0.5
        output = self.model.network(batch["strip"][:, :-3])
        target = batch["strip"][:, -3:][:, : output.shape[1]]
        loss = _one_number(self.loss(output.contiguous(), target.contiguous()))
        if self.model.refinement and self.backproject:
            shares = self.model.refinement(self.backproject(output[:, 1:].detach(), batch))
            loss = loss + share_loss(shares, batch["shares"])
        return loss, output[:, 0] > 0, target[:, 0] > 0.5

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

    def on_validation_end(self) -> None:
        iou = float(self.trainer.callback_metrics.get("val_iou", -1))
        if self.schedule.keep_best and iou > self._best["iou"]:
            weights = {name: w.cpu().clone() for name, w in self.model.state_dict().items()}
            self._best = {"iou": iou, "weights": weights}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["best"] = self._best

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["state_dict"] = with_current_names(checkpoint["state_dict"], "model.")
        self._best = checkpoint.get("best", self._best)

    def on_fit_end(self) -> None:
        if "weights" in self._best:
            self.model.load_state_dict(self._best["weights"])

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


def _one_number(loss: Any) -> Tensor:
    if not (isinstance(loss, Tensor) and loss.numel() == 1):
        raise InputError("the loss did not return a tensor of one number; take the mean in it")
    return loss
