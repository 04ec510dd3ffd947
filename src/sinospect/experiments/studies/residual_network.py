"""A network on the residual rays, as one choice of `experiment=reference`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from hydra.utils import instantiate
from scipy.special import expit

from sinospect.arrays import Floats
from sinospect.baselines.against_reference import defects_in, residual_of
from sinospect.datasets.production import ScannedPart
from sinospect.defects import Defect
from sinospect.detection.network import Architecture, Network, OwnNetwork, UNet
from sinospect.detection.own_classes import OwnClass, imported
from sinospect.inspection.reference.frames import Beam
from sinospect.inspection.reference.good_part import Reference
from sinospect.inspection.reference.matched import sum_at
from sinospect.ranges import check_fields
from sinospect.simulation.solids import project_solids
from sinospect.training.batches import cut_window
from sinospect.training.losses import RayLoss

_CHANNELS, _BATCH = 3, 16


@dataclass(kw_only=True, eq=False)
class ResidualNetwork:
    """A network marks the rays through defects, and a defect is where `agreement` of the views do.

    Its input is the residual in standard deviations and in px of material, and the predicted rays.
    Its output is a mask and the path lengths through voids and inclusions, as for the other
    networks. `network` and `loss` are the config groups of those names.
    """

    network: dict[str, Any] = field(default_factory=dict)
    loss: dict[str, Any] = field(default_factory=dict)
    widths: tuple[int, ...] = (16, 24, 32)
    steps: int = 400
    learning_rate: float = 0.004
    agreement: float = 0.7

    def __post_init__(self) -> None:
        check_fields(self, steps=(2, 10**7), learning_rate=(0.0, 1.0), agreement=(0.0, 1.0))

    def _new_network(self) -> Network:
        settings = {key: each for key, each in self.network.items() if key != "_convert_"}
        if settings:
            own = OwnClass(imported(settings.pop("_target_")), settings)
            return OwnNetwork(own, _CHANNELS, "mask+paths")
        ones = (1,) * len(self.widths)
        shape = Architecture(
            widths=self.widths, encoder=ones, decoder=ones[1:], outputs="mask+paths"
        )
        return UNet(shape, _CHANNELS)

    def train(
        self, lessons: Iterable[tuple[Reference, ScannedPart]], rng: np.random.Generator
    ) -> None:
        """Learn from parts of other designs than those that will be inspected."""
        images = []
        for reference, part in lessons:
            paths = [
                project_solids(
                    [(solid, 1) for solid, added in part.part.flaws if sign * added > 0],
                    part.geometry,
                    part.part.rows,
                )
                for sign in (-1, 1)
            ]
            layers = np.stack([*_channels(reference, part), paths[0] + paths[1] > 0, *paths])
            images += list(_as_images(layers))
        torch.manual_seed(int(rng.integers(2**31)))
        self._network = network = self._new_network()
        loss = instantiate(self.loss, _convert_="all") if self.loss else RayLoss(mask_weight=5)
        optimiser = torch.optim.AdamW(network.parameters())
        rates = torch.optim.lr_scheduler.OneCycleLR(optimiser, self.learning_rate, self.steps)
        size = max(8, network.multiple[0]), max(64, network.multiple[1])
        for _ in range(self.steps):
            windows = [
                cut_window(images[k], size, rng) for k in rng.integers(len(images), size=_BATCH)
            ]
            batch = torch.from_numpy(np.stack(windows, dtype=np.float32))
            optimiser.zero_grad()
            loss(network(batch[:, :_CHANNELS]), batch[:, _CHANNELS:]).backward()
            optimiser.step()
            rates.step()
        network.eval()

    def __call__(self, reference: Reference, part: ScannedPart) -> Sequence[Defect]:
        channels, grid = _channels(reference, part), reference.material.grid
        outputs = np.stack([self._network.predict(image) for image in _as_images(channels)], axis=1)
        logits, voids, inclusions = outputs.reshape(3, *channels.shape[1:])
        plane = np.broadcast_arrays(grid.x, grid.y)
        masks, beam = [], Beam.of(part.geometry)
        for chosen in (voids >= inclusions, voids < inclusions):
            shares = expit(logits) * chosen / len(logits)
            pages = (np.stack([*plane, plane[0] * 0 + z], axis=-1) for z in range(logits.shape[1]))
            sums = np.stack([sum_at(shares, beam, page.reshape(-1, 3)) for page in pages])
            masks.append(sums.reshape(-1, *grid.shape) > self.agreement)
        return defects_in(masks, grid)


def _channels(reference: Reference, part: ScannedPart) -> Floats:
    residual, level = residual_of(reference, part), reference.material.level
    scores = residual.values / np.sqrt(residual.variance)
    predicted = residual.predicted / residual.predicted.max()
    return np.stack([np.arcsinh(scores), np.arcsinh(residual.values / level / 8), predicted])


def _as_images(layers: Floats) -> Floats:
    """Turn (layers, views, rows, columns) into one sinogram, or into a projection for each view."""
    return layers[None, :, :, 0] if layers.shape[2] == 1 else layers.swapaxes(0, 1)
