"""The probability that a candidate is a defect, from a small network on its features."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from sinospect.arrays import Floats

Described = Mapping[str, ArrayLike]
"""Each feature's value for each candidate, by the feature's name."""

_FARTHEST = 6.0
"""Standardised features are clipped here, so that the network never extrapolates far."""


@dataclass(frozen=True, eq=False, repr=False)
class Scorer:
    """A multilayer perceptron that runs in NumPy. Each of `layers` has its biases in the last row.

    `scaling` (2, features) holds the mean and the deviation of each feature in training.
    """

    names: tuple[str, ...]
    scaling: Floats
    layers: tuple[Floats, ...]

    def __repr__(self) -> str:
        return f"Scorer({len(self.names)} features, {len(self.layers)} layers)"

    def __call__(self, features: Described) -> Floats:
        """Return each candidate's probability."""
        values = self._standardised(features)
        for index, layer in enumerate(self.layers):
            values = (np.maximum(values, 0) if index else values) @ layer[:-1] + layer[-1]
        return (1 + np.tanh(values[:, 0].astype(np.float64) / 2)) / 2

    def _standardised(self, features: Described) -> Floats:
        table = np.array([features[name] for name in self.names], np.float32).T
        table = (table.reshape(-1, len(self.names)) - self.scaling[0]) / self.scaling[1]
        return np.where(np.isnan(table), np.float32(0), table.clip(-_FARTHEST, _FARTHEST))

    @classmethod
    def fit(
        cls,
        features: Described,
        labels: ArrayLike,
        start: Self | None = None,
        *,
        weights: ArrayLike | None = None,
        widths: tuple[int, ...] = (32, 32),
        steps: int = 2000,
        swaps: float = 0.0,
    ) -> Self:
        """Minimise the cross-entropy, which makes the output a probability.

        Args:
            features: The candidates' features.
            labels: Whether each candidate is a defect.
            start: A scorer to carry on from, gently. It keeps its features and its size.
            weights: How much each candidate counts.
            widths: The hidden layers of a new scorer.
            steps: Steps of AdamW, on 512 candidates each.
            swaps: The share of features that half of the candidates have replaced at random.
        """
        import torch  # only fitting needs it

        rng, rate = np.random.default_rng(0), 1e-3 if start else 1e-2
        if start is None:
            table = np.array(list(features.values()), np.float32)
            sizes = pairwise((len(table), *widths, 1))
            start = cls(
                tuple(features),
                np.stack([np.nanmean(table, axis=1), np.nanstd(table, axis=1) + 1e-6]),
                tuple(rng.normal(0, a**-0.5, (a + 1, b)).astype(np.float32) for a, b in sizes),
            )
        inputs = torch.from_numpy(start._standardised(features))
        targets = torch.tensor(np.asarray(labels, np.float32))
        odds = np.ones(len(targets)) if weights is None else np.asarray(weights, float)
        layers = [torch.tensor(layer, requires_grad=True) for layer in start.layers]
        optimizer = torch.optim.AdamW(layers, rate, weight_decay=0.05)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
        for batch in torch.from_numpy(rng.choice(len(odds), (steps, 512), p=odds / odds.sum())):
            values = inputs[batch]
            # Now and then a feature is another candidate's, so that no odd one sways the score.
            swapped = torch.from_numpy(rng.random(values.shape, np.float32) < swaps)
            swapped[::2] = False
            values = torch.where(swapped, values.roll(1, 0), values)
            for index, layer in enumerate(layers):
                values = (values.relu() if index else values) @ layer[:-1] + layer[-1]
            optimizer.zero_grad()
            loss = torch.nn.functional.binary_cross_entropy_with_logits(
                values[:, 0], targets[batch]
            )
            loss.backward()
            optimizer.step()
            schedule.step()
        return cls(start.names, start.scaling, tuple(layer.detach().numpy() for layer in layers))

    def to_arrays(self) -> dict[str, Floats]:
        """Return the scorer as plain arrays, to be stored without loss."""
        names = np.frombuffer(" ".join(self.names).encode(), np.uint8).copy()
        layers = {f"layer{index}": layer for index, layer in enumerate(self.layers)}
        return {"names": names, "scaling": self.scaling, **layers}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Floats]) -> Self:
        layers = tuple(arrays[f"layer{index}"] for index in range(len(arrays) - 2))
        return cls(tuple(arrays["names"].tobytes().decode().split()), arrays["scaling"], layers)
