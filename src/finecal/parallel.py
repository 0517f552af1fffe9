"""The one way that work is spread over threads.

Kernels are serial and release the GIL, BLAS is held to one thread, and seeds belong to pieces
of work. Results therefore do not depend on the number of threads.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import chain, islice, repeat
from typing import Any, ClassVar, TypeVar

from finecal.errors import require

Item = TypeVar("Item")
Output = TypeVar("Output")

_SCHEDULER_VARIABLES = ("SLURM_CPUS_PER_TASK", "NSLOTS", "NCPUS", "LSB_DJOB_NUMPROC")
_state = threading.local()


def thread_count(threads: int | None = None) -> int:
    """The threads asked for, or else the cores that this job was really given."""
    if threads is not None:
        require(threads >= 1, f"`threads` must be 1 or more, not {threads}.")
        return threads
    from loky import cpu_count  # It knows of affinity and of containers' quotas.

    granted = (os.environ.get(name, "") for name in _SCHEDULER_VARIABLES)
    return max(1, min([cpu_count(), *(int(value) for value in granted if value.isdecimal())]))


@cache
def _blas_libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be held.
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _set_blas_threads(counts: Iterable[int]) -> None:
    for library, count in zip(_blas_libraries(), counts, strict=False):
        library.set_num_threads(count)
        # Otherwise threadpoolctl ignores every other thread's calls for as long as this one lives.
        if release := getattr(library, "clear_controlling_thread", None):
            release()


class _BlasHold:
    """OpenBLAS's thread count is global, so the last holder restores what the first one found."""

    lock = threading.Lock()
    holders = 0
    before: ClassVar[list[int]] = []


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _BlasHold.lock:
        if not _BlasHold.holders:
            _BlasHold.before = [library.num_threads for library in _blas_libraries()]
            _set_blas_threads(repeat(1))
        _BlasHold.holders += 1
    try:
        yield
    finally:
        with _BlasHold.lock:
            _BlasHold.holders -= 1
            if not _BlasHold.holders:
                _set_blas_threads(_BlasHold.before)


def _start_worker() -> None:
    _state.in_pool = True
    with _BlasHold.lock:
        if _BlasHold.holders:  # MKL and OpenMP keep a count for each thread.
            _set_blas_threads(repeat(1))


class Budget:
    """Lets tasks run together only while their costs fit. One that is too large runs alone."""

    def __init__(self, limit: float) -> None:
        self._limit, self._spent, self._changed = limit, [0.0], threading.Condition()

    @contextmanager
    def spend(self, cost: float) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: sum(self._spent) + min(cost, self._limit) <= self._limit)
            self._spent.append(cost)
        try:
            yield
        finally:
            with self._changed:
                self._spent.remove(cost)
                self._changed.notify_all()


def in_order(
    function: Callable[[Item], Output],
    items: Iterable[Item],
    threads: int | None = None,
    *,
    ahead: int = 2,
) -> Iterator[Output]:
    """Like `map`, on threads, taking at most `ahead` items per thread before they are needed.

    Inside one of these threads it is plain `map`, so nested work never oversubscribes.
    So it is for a single item, which would only wait for a thread to start.
    """
    threads = 1 if getattr(_state, "in_pool", False) else thread_count(threads)
    rest = iter(items)
    first = list(islice(rest, 2 if threads > 1 else 0))
    items, alone = chain(iter(first), rest), len(first) < 2
    del first  # Each item may be large, and is freed once it is done.
    if alone:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads, initializer=_start_worker)
    pending: deque[Future[Output]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= ahead * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
