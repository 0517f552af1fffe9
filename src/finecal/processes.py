"""Other processes, for work that is many small Python steps, which threads would take in turn."""

import gc
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import suppress
from importlib import import_module
from typing import TypeVar, TypeVarTuple

from finecal.arrays import reuse_freed_memory

Arguments = TypeVarTuple("Arguments")
Output = TypeVar("Output")

# One call runs in each process while the next is made ready.
_CALLS_PER_PROCESS = 2
_ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS"), "1"
)


class Processes:
    """A call goes to one that is free, and is otherwise made here. None is ever waited for."""

    def __init__(self, count: int, module: str, cores: int) -> None:
        """Start so many, each of which imports this module, for a job with so many cores."""
        self._free, self._cores = threading.Semaphore(0), threading.Semaphore(cores)
        self._executor: Executor | None = None
        self._count = 0
        # A daemon, such as a Dask worker, may not have children. Nor may some containers.
        if count and not multiprocessing.current_process().daemon:
            with suppress(OSError, NotImplementedError):
                self._start(count, module)
        self.threads = max(cores, 1 + _CALLS_PER_PROCESS * self._count)
        """So many keep them, and this process, busy."""

    def __len__(self) -> int:
        return self._count

    def call(self, function: Callable[[*Arguments], Output], *arguments: *Arguments) -> Output:
        if self._executor and self._free.acquire(blocking=False):
            with suppress(BrokenExecutor):  # One was killed, so all further calls are made here.
                try:
                    return self._executor.submit(function, *arguments).result()
                finally:
                    self._free.release()
        return self.here(function, *arguments)

    def here(self, function: Callable[[*Arguments], Output], *arguments: *Arguments) -> Output:
        """There are more threads than cores, and those that are spare wait."""
        with self._cores:
            return function(*arguments)

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(wait=False)

    def _start(self, count: int, module: str) -> None:
        from loky import ProcessPoolExecutor

        self._executor = ProcessPoolExecutor(
            count, initializer=_settle, initargs=(module, os.getpid()), env=_ONE_THREAD
        )
        for _ in range(count):
            self._executor.submit(int).add_done_callback(self._started)
        self._count = count

    def _started(self, _: Future[int]) -> None:
        self._free.release(_CALLS_PER_PROCESS)


def _settle(module: str, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The run that is interrupted closes them.
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    gc.disable()
    import_module(module)
    reuse_freed_memory()
    gc.freeze()
    gc.enable()


def _end_with(parent: int) -> None:
    """A run that is killed cannot close its processes."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
