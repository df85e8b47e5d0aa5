"""Mapping a function over a stream, in order, on local threads or on a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from tokengraft._errors import InputError, import_extra

Item = TypeVar("Item")
Result = TypeVar("Result")
_Pool = tuple[Callable[..., Any], int]  # how to submit a task, and how many to keep in flight
_CLUSTER_TIMEOUT_SECONDS = 15


def worker_count(workers: int | None) -> int:
    if workers:
        return workers
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ordered_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int | None = None,
    scheduler: str | None = None,
) -> Iterator[Result]:
    """Like `map`, with a few items in flight for each worker, so memory does not grow with the stream.

    Local workers are threads: `function` should spend its time outside the interpreter lock. With a
    `scheduler`, the function and the items travel to the workers, which need no shared disk.
    """
    with _cluster(scheduler) if scheduler else _threads(worker_count(workers)) as (submit, window):
        pending: deque[Any] = deque()
        for item in items:
            pending.append(submit(function, item))
            if len(pending) >= window:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@contextmanager
def _threads(workers: int) -> Iterator[_Pool]:
    pool = ThreadPoolExecutor(workers)
    try:
        yield pool.submit, workers + 1
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def _cluster(scheduler: str) -> Iterator[_Pool]:
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(scheduler, timeout=_CLUSTER_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach the Dask scheduler {scheduler}: {error}. Start it, or leave `scheduler` unset."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=4 * _CLUSTER_TIMEOUT_SECONDS)
        except TimeoutError as error:
            raise InputError(f"No worker has joined {scheduler}. Run: dask worker {scheduler}") from error
        # The item rides inside the task, so the scheduler can give it to another worker if one dies.
        yield (
            lambda function, item: client.submit(partial(function, item), pure=False, key=_task_name()),
            2 * sum(client.nthreads().values()),
        )


def _task_name() -> str:
    return f"tokengraft-{os.urandom(8).hex()}"
