"""The built-in losses: `loss(prediction, target)`, both (batch, channels, rows, columns)."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

Loss = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class RayLoss:
    """Cross-entropy on the mask, in the first channel, and `path_loss` on any others."""

    mask_weight: float

    def __call__(self, prediction: Tensor, target: Tensor) -> Tensor:
        loss = functional.binary_cross_entropy_with_logits(prediction[:, 0], target[:, 0])
        paths = path_loss(prediction[:, 1:], target[:, 1:]) if target.shape[1] > 1 else 0
        return self.mask_weight * loss + paths


def path_loss(prediction: Tensor, target: Tensor) -> Tensor:
    """Huber loss on path lengths, and on their slopes, to which a backprojection responds."""
    error = prediction - target
    slope = error[..., 2:] - error[..., :-2]
    level_loss = functional.smooth_l1_loss(error, torch.zeros_like(error), beta=2.0)
    return 0.1 * level_loss + 0.5 * functional.smooth_l1_loss(slope, torch.zeros_like(slope))


def share_loss(logits: Tensor, shares: Tensor) -> Tensor:
    """Cross-entropy that stresses borders, and with them small defects and thin walls."""
    border = functional.max_pool2d(shares, 3, 1, 1) + functional.max_pool2d(-shares, 3, 1, 1)
    return 10 * functional.binary_cross_entropy_with_logits(logits, shares, 1 + 4 * border)
