"""Spreading work over this machine's cores or, within `cluster`, over a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from sinospect.errors import InputError
from sinospect.parallel.threads import thread_map

if TYPE_CHECKING:
    from sinospect.parallel.workers import Workers

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORKERS: ContextVar["Workers | None"] = ContextVar("workers", default=None)


@contextmanager
def cluster(scheduler: Any) -> Iterator[None]:
    """Make `detect`, `segment` and `porosity` work on a Dask cluster, within a `with` block.

    `scheduler` is its address, or a `distributed.Client`. With None, the work stays here.
    This process reads the data and sends it, so the workers need none of its files.
    """
    if scheduler is None:
        yield
        return
    if find_spec("distributed") is None:
        raise InputError("--scheduler needs Dask; install sinospect with its extra, '.[dask]'")
    from sinospect.parallel.workers import connected

    with connected(scheduler) as workers:
        token = _WORKERS.set(workers)
        try:
            yield
        finally:
            _WORKERS.reset(token)


def _refuse(cause: str) -> NoReturn:
    raise InputError(cause)


def spread(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    most: int | None = None,
    lost: Callable[[str], Result] = _refuse,
) -> Iterator[Result]:
    """Yield `function(item)` in order. The function, the items and the results must pickle.

    `most` caps this machine's threads. `lost(cause)` stands for a result that the cluster cannot
    give.
    """
    workers = _WORKERS.get()
    return workers.map(function, items, lost) if workers else thread_map(function, items, most)
