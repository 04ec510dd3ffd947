"""Forked processes, for work in many small steps, at which threads only wait for Python's lock.

They inherit the kernels that this process has loaded, and so start in milliseconds.
"""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import suppress
from threading import Thread
from typing import Any, TypeVar

import cv2

from sinospect.parallel.threads import as_worker, thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_PROCESSES = 16
_LOST = "a worker process was ended, as when memory runs out; set NUMBA_NUM_THREADS=1 to use none"
_function: Callable[[Any], Any]


def may_fork() -> bool:
    """Neither the libraries of macOS nor torch's threads and CUDA survive a fork."""
    return sys.platform == "linux" and "torch" not in sys.modules and thread_count() > 1


def process_map(
    function: Callable[[Item], Result], items: Sequence[Item], lost: Callable[[str], Result]
) -> Iterator[Result]:
    """Yield `function(item)` in order. The items and the results must pickle.

    The first item runs here, which loads the kernels once for all. If a process dies,
    `lost(cause)` stands for each result that is still to come.
    """
    yield from map(function, items[:1])
    if not (items := items[1:]):
        return
    count = min(thread_count(), len(items), _MOST_PROCESSES)
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _begin, (function,))
    done, threads = 0, cv2.getNumThreads()
    cv2.setNumThreads(1)  # a child would wait for threads that it does not have
    try:
        with suppress(BrokenProcessPool):
            for result in pool.map(_work, items):
                done += 1
                yield result
    finally:
        pool.shutdown(cancel_futures=True)
        cv2.setNumThreads(threads)
    yield from (lost(_LOST) for _ in items[done:])


def _begin(function: Callable[[Any], Any]) -> None:
    """The parent answers Ctrl-C and its like, and a worker ends with it, even if it is killed."""
    global _function
    _function = function
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    Thread(target=_end_with, args=(multiprocessing.parent_process(),), daemon=True).start()


def _end_with(parent: multiprocessing.Process) -> None:
    parent.join()
    os._exit(1)


def _work(item: Any) -> Any:
    return as_worker(_function, item)
