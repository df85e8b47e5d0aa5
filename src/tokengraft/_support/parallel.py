"""Mapping a function over a stream, in order, on local threads or on a Dask cluster."""

import os
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import version
from typing import Any, TypeVar

from tokengraft._support.errors import InputError, RunError, import_extra

Item = TypeVar("Item")
Result = TypeVar("Result")
_CONNECT_SECONDS = 15
_WORKER_SECONDS = 60  # how long a cluster may be without any worker


@dataclass(frozen=True)
class _Pool:
    submit: Callable[[Callable[[], Any]], Any]
    result: Callable[[Any], Any]
    window: Callable[[], int]  # how many tasks to keep in flight


def worker_count(workers: int | None) -> int:
    if workers:
        return workers
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ordered_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int | None = None,
    scheduler: str | None = None,
) -> Generator[Result, None, None]:
    """Like `map`, with a few items in flight for each worker, so memory does not grow with the stream.

    Local workers are threads: `function` should spend its time outside the interpreter lock. With a
    `scheduler`, the function and the items travel to the workers, which need no shared disk.

    >>> list(ordered_map(abs, [-3, 2, -1], workers=2))
    [3, 2, 1]
    """
    tasks = (partial(function, item) for item in items)
    if (task := next(tasks, None)) is None:  # with nothing to do, no cluster is needed
        return
    with _cluster(scheduler) if scheduler else _threads(worker_count(workers)) as pool:
        pending = deque([pool.submit(task)])
        for task in tasks:
            pending.append(pool.submit(task))
            while pending and len(pending) >= pool.window():
                yield pool.result(pending.popleft())
        while pending:
            yield pool.result(pending.popleft())


def side_by_side(first: Callable[[], Item], second: Callable[[], Result]) -> tuple[Item, Result]:
    """`first` runs in another thread, so it should be short, and spend its time outside the interpreter lock.

    >>> side_by_side(list, dict)
    ([], {})
    """
    with _threads(1) as pool:
        started, result = pool.submit(first), second()
        return pool.result(started), result


@contextmanager
def _threads(workers: int) -> Iterator[_Pool]:
    pool = ThreadPoolExecutor(workers)
    try:
        yield _Pool(pool.submit, lambda future: future.result(), lambda: workers + 2)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def _cluster(scheduler: str) -> Iterator[_Pool]:
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach the Dask scheduler {scheduler}: {error}. Start it, or leave `scheduler` unset."
        ) from error

    def threads() -> int:
        try:
            while not (count := sum(client.nthreads().values())):
                client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError(f"The cluster at {scheduler} has no worker. Run: dask worker {scheduler}") from error
        return count

    def submit(task: Callable[[], Any]) -> Any:
        # The item rides inside the task, so the scheduler can give it to another worker if one dies.
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # which Dask calls a large graph
            return client.submit(partial(_on_worker, task, _versions()), key=f"tokengraft-{os.urandom(8).hex()}")

    def result(future: Any) -> Any:
        while not future.done():
            try:
                return future.result(timeout=_CONNECT_SECONDS)
            except TimeoutError:
                threads()  # or a cluster that has lost all its workers would be awaited for ever
        return future.result()

    with client:
        try:
            yield _Pool(submit, result, lambda: 2 * threads())
        except Exception as error:
            if explained := _explain(error, scheduler, connected=client.status == "running"):
                raise explained from error
            raise


def _explain(error: Exception, scheduler: str, connected: bool) -> Exception | None:
    """Our own error for a failure of the cluster, or None for a failure of the task."""
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    where, again = f"The Dask cluster at {scheduler}", "Finished work is cached: run the command again."
    if isinstance(error, KilledWorker):
        return RunError(f"{where} lost several workers to one task. Give them more memory. {again}")
    if not connected or isinstance(error, CancelledError | CommClosedError):
        return RunError(f"{where} stopped answering. {again}")
    for cause in (error, error.__cause__):
        if isinstance(cause, ImportError):
            return InputError(f"{where} lacks {cause.name}. Install tokengraft on its scheduler and its workers.")
    return None


@cache
def _versions() -> str:
    return ", ".join(f"{name} {version(name)}" for name in ("tokengraft", "tokenizers"))


def _on_worker(task: Callable[[], Result], versions: str) -> Result:
    if _versions() != versions:
        raise InputError(
            f"A Dask worker has {_versions()}, and this machine has {versions}. "
            "They could split text differently: install the same versions on both."
        )
    return task()
