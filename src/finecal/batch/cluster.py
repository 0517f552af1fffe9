"""A Dask cluster, as somewhere to send tasks."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from finecal.errors import InputError, require

_SECONDS_TO_CONNECT = 10


@contextmanager
def cluster(scheduler: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "`scheduler` needs Dask. Install finecal with its cluster extra."
        ) from None
    require(scheduler, "`scheduler` needs an address, such as tcp://HOST:8786.")
    try:
        client = Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler} ({error}).") from None
    with client:
        yield client.get_executor(pure=False)
