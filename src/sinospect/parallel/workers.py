"""The workers of a Dask cluster.

Work travels inside its tasks, and is not scattered, so the scheduler can give a dead worker's
share to another. It travels as bytes, so the scheduler needs nothing but Dask, and a worker unpacks
nothing before its version is known.
"""

import logging
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from time import monotonic
from typing import Any

import cloudpickle
import dask
from distributed import Client, Future, KilledWorker
from distributed.client import ClosedClientError

from sinospect import __version__
from sinospect.errors import InputError
from sinospect.parallel.threads import as_worker

CONNECT_SECONDS = 10
PATIENCE_SECONDS = 60
"""How long the cluster may be without a worker."""
_MOST_BYTES_UNDER_WAY = 2**29
_NONE = object()
_QUIET = {"distributed.admin.large-graph-warning-threshold": "1 TB"}


@contextmanager
def connected(scheduler: Client | str) -> Iterator["Workers"]:
    """A client that the caller opened is left open."""
    with dask.config.set(_QUIET), ExitStack() as stack:
        client: Any = scheduler
        if not isinstance(scheduler, Client):
            # What Dask would log about a lost connection, or on Ctrl-C, is reported once, by us.
            for logger in map(logging.getLogger, ("distributed", "distributed.client", "tornado")):
                stack.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.CRITICAL)
            client = stack.enter_context(_client(scheduler))
        versions = client.run(lambda: import_module("sinospect").__version__, on_error="return")
        for worker, version in versions.items():
            if version != __version__ and not isinstance(version, OSError):  # it has just died
                raise InputError(f"--scheduler: {_lacking(f'the worker {worker}', version)}")
        yield Workers(client)


def _lacking(worker: str, version: object) -> str:
    return f"{worker} lacks sinospect {__version__} ({version}); install that version there"


def _client(address: str) -> Client:
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"--scheduler {address}: no connection ({error}); "
            "give the address that `dask scheduler` prints, such as tcp://HOST:8786"
        ) from error


@dataclass
class Workers:
    """`failure` says why the cluster can do no more."""

    client: Client
    threads: int = 0
    failure: str | None = None

    def map(
        self, function: Callable[[Any], Any], items: Iterable[Any], lost: Callable[[str], Any]
    ) -> Iterator[Any]:
        """Yield the results in order, with a few items under way for each of the threads."""
        ready = self._submit(bytes, cloudpickle.dumps(function))
        call = _checked_call(__version__)
        pending: deque[tuple[Future | None, bytes]] = deque()

        def oldest() -> Any:
            future, sent = pending.popleft()
            outcome = self._outcome(future)
            if isinstance(outcome, KilledWorker):
                # Dask blames all that waited on a dying worker, so this gets a turn alone.
                for other, _ in pending:
                    self._outcome(other)
                outcome = self._outcome(self._submit(call, ready, sent))
            if isinstance(outcome, KilledWorker):
                return lost("every worker that took it died; give the workers more memory")
            if outcome is _NONE:
                return lost(self.failure or "")
            version, result = outcome
            if version == __version__:
                return result
            self.failure = self.failure or _lacking("a worker that joined", version)
            return lost(self.failure)

        for index, item in enumerate(items):
            sent = pickle.dumps(item, pickle.HIGHEST_PROTOCOL)
            pending.append((self._submit(call, ready, sent), sent))
            if index % 16 == 0:
                self._count_threads()  # workers come and go
            while (
                len(pending) > 1 + 3 * self.threads
                or sum(len(each) for _, each in pending) > _MOST_BYTES_UNDER_WAY
            ):
                yield oldest()
        while pending:
            yield oldest()

    def _submit(self, *call: Any) -> Future | None:
        with suppress(CancelledError, ClosedClientError):
            return None if self.failure else self.client.submit(*call, pure=False)
        return None

    def _count_threads(self) -> None:
        with suppress(OSError):
            self.threads = sum(self.client.nthreads().values()) if self._running else 0

    @property
    def _running(self) -> bool:
        return self.client.status == "running" and not self.failure

    def _outcome(self, future: Future | None) -> Any:
        """Wait for a result or a KilledWorker. Return _NONE if the cluster fails first."""
        manned = monotonic()
        while future is not None and self._running:
            try:
                return future.result(timeout=1)
            except KilledWorker as killed:
                return killed
            except CancelledError:
                break
            except TimeoutError:
                self._count_threads()
            manned = monotonic() if self.threads else manned
            if monotonic() - manned > PATIENCE_SECONDS:
                self.failure = f"the cluster has had no worker for {PATIENCE_SECONDS} s; start some"
        self.failure = self.failure or "the scheduler is gone; start it again"
        return _NONE


def _checked_call(wanted: str) -> Callable[[bytes, bytes], tuple[str, Any]]:
    """Return the task. It gives the worker's version, and its result if that is `wanted`.

    Workers may join at any time. A nested function is sent whole, so it needs nothing of theirs.
    """

    def call(function: bytes, item: bytes) -> tuple[str, Any]:
        try:
            version = import_module("sinospect").__version__
        except ImportError as error:
            return str(error), None
        if version != wanted:
            return version, None
        return version, import_module("sinospect.parallel.workers").work(function, item)

    return call


_unpacked = lru_cache(maxsize=2)(pickle.loads)


def work(function: bytes, item: bytes) -> Any:
    return as_worker(_unpacked(function), pickle.loads(item))
