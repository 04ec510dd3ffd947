"""The networks: one U-Net, which an Architecture shapes, and the frame for a user's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from sinospect.arrays import Floats
from sinospect.detection.devices import in_a_batch
from sinospect.detection.features import pad
from sinospect.detection.own_classes import OwnClass, name_of
from sinospect.errors import InputError
from sinospect.ranges import check_fields

# The unit of each output channel. Counting path lengths in 16 px keeps activations near 1.
_UNITS = {"mask": (1.0,), "mask+paths": (1.0, 16.0, 16.0), "shares": (1.0, 1.0)}


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """`widths` are the channels of each level, finest first.

    `encoder` and `decoder` count the 3 × 3 convolutions of each level; the coarsest has no
    decoder. A `stem` of (views, columns) other than (1, 1) makes the finest level that much
    coarser than the input, and a sub-pixel head restores the size. `skips` is "concat" or "add".
    `outputs` is "mask" (a logit), "mask+paths" (then path lengths in px, through voids and
    through inclusions) or "shares" (the logits of each cell's share of void and of inclusion).

    With `raw_input`, the first convolution is made for faint detail on a large level, as in a raw
    sinogram: its filters start as differences, extend the input's edges, and compute in fp32.
    """

    widths: tuple[int, ...]
    encoder: tuple[int, ...]
    decoder: tuple[int, ...]
    stem: tuple[int, int] = (1, 1)
    skips: str = "concat"
    outputs: str = "mask"
    raw_input: bool = False

    def __post_init__(self) -> None:
        check_fields(self, widths=(1, 2048), encoder=(1, 16), decoder=(1, 16), stem=(1, 32))
        if not len(self.widths) == len(self.encoder) == len(self.decoder) + 1:
            raise InputError(
                f"{len(self.widths)} widths need as many encoder depths and one decoder depth "
                f"fewer, not {len(self.encoder)} and {len(self.decoder)}"
            )
        if self.skips not in ("concat", "add"):
            raise InputError(f"skips is 'concat' or 'add', not {self.skips!r}")
        if self.outputs not in _UNITS:
            raise InputError(f"outputs is one of {list(_UNITS)}, not {self.outputs!r}")

    @property
    def multiple(self) -> tuple[int, int]:
        """The input's views and columns must be multiples of these."""
        factor = 2 ** len(self.decoder)
        return self.stem[0] * factor, self.stem[1] * factor


class Network(nn.Module):
    """Maps (batch, channels, views, columns) to `outputs` of the same size.

    `predict` pads its input to a `multiple` of (views, columns).
    """

    units: Tensor

    def __init__(self, outputs: str, multiple: tuple[int, int]) -> None:
        super().__init__()
        self.outputs, self.multiple = outputs, multiple
        units = torch.tensor(_UNITS[outputs])[:, None, None]
        self.register_buffer("units", units, persistent=False)

    def predict(self, channels: Floats, least_rows: int = 0) -> Floats:
        """Run on one array (channels, rows, columns) of any size.

        On a GPU, the arrays that several threads bring at once go through as one batch.
        """
        _, rows, columns = channels.shape
        tall, wide = self.multiple
        padded = pad(channels, -(-max(rows, least_rows) // tall) * tall, -(-columns // wide) * wide)
        item = torch.from_numpy(padded.astype(np.float32, copy=False))
        output = self._run(item[None])[0] if self.units.is_cpu else in_a_batch(self._run, item)
        return output[:, :rows, :columns].numpy()

    def _run(self, batch: Tensor) -> Tensor:
        with torch.inference_mode():
            return self(batch.to(self.units.device)).cpu()


class OwnNetwork(Network):
    """A user's module, which is made with `in_channels` and `out_channels`."""

    def __init__(self, own: OwnClass, channels: int, outputs: str) -> None:
        super().__init__(outputs, (32, 32))
        self.own, self.module = own, own(in_channels=channels, out_channels=len(self.units))
        if not isinstance(self.module, nn.Module):
            raise InputError(f"{name_of(own.factory)} is no torch.nn.Module; name one that is")

    def forward(self, features: Tensor) -> Tensor:
        output = self.module(features.contiguous())
        wanted = (len(features), len(self.units), *features.shape[2:])
        given = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
        if given != wanted:
            raise InputError(
                f"{name_of(self.own.factory)} returned {given}, not a tensor of {wanted}; "
                "it must give out_channels channels, and keep the views and the columns"
            )
        return output.float() * self.units


class Block(nn.Module):
    """A convolution and a ReLU, with batch normalisation between them until it is fused."""

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        self.convolution = convolution
        self.norm: nn.BatchNorm2d | None = nn.BatchNorm2d(convolution.out_channels)

    def forward(self, features: Tensor) -> Tensor:
        features = self.convolution(features)
        return torch.relu_(features if self.norm is None else self.norm(features))


class RawBlock(Block):
    """The first block of an Architecture with `raw_input`."""

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__(convolution)
        convolution.padding_mode = "replicate"
        convolution.weight.data -= convolution.weight.data.mean((2, 3), keepdim=True)

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return super().forward(features)


class UNet(Network):
    def __init__(self, architecture: Architecture, channels: int) -> None:
        super().__init__(architecture.outputs, architecture.multiple)
        self.architecture = architecture
        widths, stem = architecture.widths, architecture.stem

        def stack(inputs: int, width: int, depth: int) -> nn.Sequential:
            sizes = pairwise([inputs] + [width] * depth)
            layers = (nn.Conv2d(a, b, 3, padding=1, bias=False) for a, b in sizes)
            return nn.Sequential(*map(Block, layers))

        self.stem: nn.Module = nn.Identity()
        if stem != (1, 1):
            padding = (int(stem[0] > 1), stem[1] // 2)
            kernel = (stem[0] + 2 * padding[0], stem[1] + 2 * padding[1])
            first = nn.Conv2d(channels, widths[0], kernel, stem, padding, bias=False)
            self.stem, channels = Block(first), widths[0]
        self.encoder = nn.ModuleList(map(stack, (channels, *widths), widths, architecture.encoder))
        if architecture.raw_input and isinstance(self.stem, Block):
            self.stem = RawBlock(self.stem.convolution)
        elif architecture.raw_input:
            finest: Any = self.encoder[0]
            finest[0] = RawBlock(finest[0].convolution)
        self.up = nn.ModuleList(nn.ConvTranspose2d(b, a, 2, 2) for a, b in pairwise(widths))
        joined = [width * (2 if architecture.skips == "concat" else 1) for width in widths]
        self.decoder = nn.ModuleList(map(stack, joined, widths, architecture.decoder))
        self.head = nn.Conv2d(widths[0], len(self.units) * stem[0] * stem[1], 1)
        nn.init.normal_(self.head.weight, std=0.01)
        if architecture.outputs == "shares":  # nearly every cell is free of defects
            nn.init.constant_(self.head.bias, -4.0)  # type: ignore[arg-type]
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, features: Tensor) -> Tensor:
        features, skips = self.stem(features.contiguous(memory_format=torch.channels_last)), []
        for level, encode in enumerate(self.encoder):
            features = encode(nn.functional.max_pool2d(features, 2) if level else features)
            skips.append(features)
        for level in reversed(range(len(self.decoder))):
            pair = [skips[level], self.up[level](features)]
            joined = torch.cat(pair, 1) if self.architecture.skips == "concat" else torch.add(*pair)
            features = self.decoder[level](joined)
        # bf16 would round a path length of 200 px to a whole px.
        with torch.autocast(features.device.type, enabled=False):
            cells = self.head(features.float())
        batch, _, views, columns = cells.shape
        tall, wide = self.architecture.stem
        cells = cells.reshape(batch, -1, tall, wide, views, columns).permute(0, 1, 4, 2, 5, 3)
        return cells.reshape(batch, -1, views * tall, columns * wide) * self.units

    def fuse(self) -> None:
        """Fold batch normalisation into the convolutions, once training is over."""
        for block in self.eval().modules():
            if isinstance(block, Block) and block.norm is not None:
                block.convolution = fuse_conv_bn_eval(block.convolution, block.norm)
                block.norm = None


@contextmanager
def side_by_side() -> Iterator[None]:
    """Keep torch to one thread, as a sinogram on each core beats all cores on each sinogram."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
