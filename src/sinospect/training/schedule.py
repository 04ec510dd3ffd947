"""The budget of a training, counted in steps so that a seed reproduces."""

import math
from dataclasses import dataclass

from sinospect.ranges import check_count, check_fields

MOST_BATCH_VALUES = 2**26


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """`steps` steps of AdamW, with validation and a checkpoint after each of `stages` stages.

    A batch holds `batch_size` strips of `strip` = (views, columns). Each step also learns again
    from `replay` earlier batches of its stage, for a GPU that outruns the simulation. With
    `anneal`, the learning rate warms up and then falls to zero; without, it is constant.
    `workers` processes make the batches, which does not change them. `mask_weight` weighs the
    mask's loss against that of the path lengths. With `keep_best`, the result is the stage with
    the best IoU on validation data, and not the last.
    """

    steps: int
    stages: int
    batch_size: int
    strip: tuple[int, int]
    learning_rate: float
    weight_decay: float = 0.0
    anneal: bool = True
    replay: int = 0
    mask_weight: float = 1.0
    workers: int | None = 0
    keep_best: bool = False

    def __post_init__(self) -> None:
        check_fields(
            self,
            steps=(1, 10**9),
            stages=(1, 10**9),
            batch_size=(1, 4096),
            strip=(1, 8192),
            learning_rate=(1e-12, 10.0),
            weight_decay=(0.0, 10.0),
            replay=(0, 256),
            mask_weight=(0.0, 1e6),
            workers=(0, 256),
        )
        values = self.batch_size * (1 + self.replay) * math.prod(self.strip)
        check_count("batch_size and strip", values, MOST_BATCH_VALUES)

    def check_held(self, validation_samples: int) -> None:
        """Refuse more validation strips than memory could hold."""
        check_count("the validation strips", 5 * validation_samples * math.prod(self.strip))

    def rate(self, step: int) -> float:
        """Return the factor on the learning rate."""
        progress = (step + 0.5) / self.steps
        return max(0.0, min(1.0, progress / 0.03, (1 - progress) / 0.7)) if self.anneal else 1.0
