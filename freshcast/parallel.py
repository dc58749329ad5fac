"""Spreads independent fits over the machine's cores."""

import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

# Starting a worker can cost as much as this many fits.
_JOBS_PER_WORKER = 4


def map_on_cores(
    work: Callable[[Job], Result], jobs: Iterable[Job], count: int
) -> Iterator[Result]:
    """`work` on each of the `count` jobs, in order. Jobs are drawn only a little ahead of need."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    workers = min(cores or 1, count // _JOBS_PER_WORKER)
    if workers < 2:
        yield from map(work, jobs)
        return
    with ProcessPoolExecutor(workers, initializer=_leave_ctrl_c_to_parent) as pool:
        started: deque[Future[Result]] = deque()
        for job in jobs:
            started.append(pool.submit(work, job))
            if len(started) > 2 * workers:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()


def _leave_ctrl_c_to_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
