"""Where networks run, and how the threads that call one share a GPU."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Lock

import torch
from torch import Tensor

from sinospect.errors import InputError

_MOST_BATCH_VALUES = 2**22
_TURN = Lock()
_WAITING: list[tuple[Callable[[Tensor], Tensor], Tensor, Future[Tensor]]] = []


def choose_device(name: str | None = None) -> torch.device:
    """Return the device "cpu", "cuda" or "cuda:N". None or "auto" is CUDA if there is one."""
    gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    if name in (None, "auto"):
        return torch.device("cuda" if gpus else "cpu")
    known = ["cpu", *["cuda"] * bool(gpus), *(f"cuda:{index}" for index in range(gpus))]
    if str(name) not in known:
        raise InputError(f"torch has no device {name!r} here; choose from {', '.join(known)}")
    return torch.device(str(name))


def in_a_batch(network: Callable[[Tensor], Tensor], item: Tensor) -> Tensor:
    """Return `network(item[None])[0]`, run together with what other threads are waiting for.

    While one batch is on the device the next gathers, so no thread waits for a batch to fill.
    """
    result: Future[Tensor] = Future()
    _WAITING.append((network, item, result))
    with _TURN:
        while not result.done():
            alike = [e for e in _WAITING.copy() if e[0] == network and e[1].shape == item.shape]
            batch = alike[: max(1, _MOST_BATCH_VALUES // item.numel())]
            for _, _, future in batch:
                del _WAITING[[each[2] for each in _WAITING.copy()].index(future)]
            try:
                outputs = network(torch.stack([each[1] for each in batch]))
                for (_, _, future), output in zip(batch, outputs, strict=True):
                    future.set_result(output)
            except BaseException as error:
                for _, _, future in batch:
                    future.set_exception(error)
    return result.result()
