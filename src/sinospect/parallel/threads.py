"""Threads for kernels that release the GIL.

Plain threads are used in place of Numba's own pool, which is unsafe to enter from two threads
or after a fork, and spins against torch's.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import TypeVar

import cv2

Item = TypeVar("Item")
Result = TypeVar("Result")

_IN_WORKER = ContextVar("in_worker", default=False)


def thread_count() -> int:
    """Return the threads to use here: NUMBA_NUM_THREADS or every core, but one inside a worker."""
    if _IN_WORKER.get():
        return 1
    return max(1, int(os.environ.get("NUMBA_NUM_THREADS") or cv2.getNumberOfCPUs()))


def as_worker(function: Callable[[Item], Result], item: Item) -> Result:
    """Call a function that has this one core, as others are at work beside it."""
    token = _IN_WORKER.set(True)
    try:
        return function(item)
    finally:
        _IN_WORKER.reset(token)


def thread_map(
    function: Callable[[Item], Result], items: Iterable[Item], most: int | None = None
) -> Iterator[Result]:
    """Yield `function(item)` in order, with only a few items in flight at a time.

    `most` caps the threads, for work whose memory would grow with their number. A lone item
    runs in the caller's thread, and so keeps every core for itself.
    """
    threads = min(thread_count(), most or thread_count())
    if threads == 1 or (isinstance(items, Sized) and len(items) == 1):
        yield from map(function, items)
        return
    pool, pending = ThreadPoolExecutor(threads), deque[Future[Result]]()
    try:
        for item in items:
            pending.append(pool.submit(as_worker, function, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def run_in_blocks(function: Callable[[slice], None], count: int, block: int, work: float) -> None:
    """Call `function` on blocks of `range(count)`, on threads if `work` operations repay them."""
    blocks = [slice(start, start + block) for start in range(0, count, block)]
    deque(thread_map(function, blocks) if work > 4e6 else map(function, blocks), maxlen=0)
