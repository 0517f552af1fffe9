"""The cache's folder, and downloads into it that are announced, limited, and whole or absent."""

import hashlib
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

import filelock
import platformdirs

from finecal.errors import InputError, log, require
from finecal.io.files import replacing
from finecal.parallel import in_order
from finecal.progress import Progress, no_progress
from finecal.reference.remote import transfer

MOST_BYTES = 20 * 10**9
"""What a run downloads without having been told to by `fetch`."""
_CONNECTIONS = 4
# A partial file that has not grown for this long belongs to a run that was killed.
_ABANDONED_SECONDS = 3600


def cache_folder() -> Path:
    moved = os.environ.get("FINECAL_CACHE")
    return Path(moved).expanduser() if moved else platformdirs.user_cache_path("finecal")


def in_bytes(count: float) -> str:
    """A size as people say it.

    >>> in_bytes(55_156), in_bytes(999_900), in_bytes(2.14e10)
    ('55.2 kB', '1 MB', '21.4 GB')
    """
    for unit in ("bytes", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} TB"


@dataclass(frozen=True, slots=True)
class RemoteFile:
    url: str
    name: str
    """Its place in the cache."""
    sha256: str | None = None
    keep: Callable[[Path], bytes | None] | None = None
    """Reads the download, and raises `InputError` if it is unsound. What it returns, if anything,
    is kept in the download's place."""

    @property
    def path(self) -> Path:
        return cache_folder() / self.name


class Downloads:
    """All that one run fetches."""

    def __init__(self, progress: Progress = no_progress, *, limited: bool = True) -> None:
        self._progress, self._limited = progress, limited
        self._announced = self._arrived = 0
        self._lock = threading.Lock()

    def files(self, what: str, files: Sequence[RemoteFile]) -> list[Path]:
        """Where these files are in the cache, once they are."""
        if absent := [file for file in files if not file.path.exists()]:
            sizes = in_order(transfer.size_of, [file.url for file in absent], _CONNECTIONS)
            jobs = [partial(self._whole, file) for file in absent]
            self.carry_out(what, absent[0].url, sum(sizes), jobs)
        return [file.path for file in files]

    def missing(self, files: Sequence[RemoteFile]) -> dict[RemoteFile, transfer.Missing]:
        """Those that neither the cache nor the server has."""

        def failure(file: RemoteFile) -> transfer.Missing | None:
            try:
                transfer.size_of(file.url)
            except transfer.Missing as error:
                return error
            return None

        absent = [file for file in files if not file.path.exists()]
        failures = zip(absent, in_order(failure, absent, _CONNECTIONS), strict=True)
        return {file: error for file, error in failures if error}

    def carry_out(self, what: str, url: str, size: int, jobs: Sequence[Callable[[], None]]) -> None:
        """Say what these jobs will fetch and how large it is, and then run them."""
        total = self._announced + size
        require(
            not self._limited or total <= MOST_BYTES,
            f"This run needs {what}, which brings its downloads to {in_bytes(total)}. A run stops "
            f"at {in_bytes(MOST_BYTES)}. To download them all the same, first run "
            "`finecal fetch NAME --for SUMSTATS`.",
        )
        self._announced = total
        amount = f"about {in_bytes(size)}" if size else "size not stated"
        log.warning(f"Downloading {what} ({amount}) from {transfer.host(url)} to {cache_folder()}")
        for _ in in_order(lambda job: job(), jobs, min(_CONNECTIONS, len(jobs))):
            pass

    def stream(self, url: str, span: tuple[int, int] | None = None) -> Iterator[bytes]:
        for chunk in transfer.stream(url, span):
            with self._lock:
                self._arrived += len(chunk)
                self._progress("Downloading", self._arrived, max(self._announced, self._arrived))
            yield chunk

    def _whole(self, file: RemoteFile) -> None:
        with alone(file.name):
            if file.path.exists():
                return
            with storing(file.path) as kept:
                digest = hashlib.sha256()
                for chunk in self.stream(file.url):
                    kept.write(chunk)
                    digest.update(chunk)
                require(
                    file.sha256 in (None, digest.hexdigest()),
                    f"{transfer.shown(file.url)}: its checksum is wrong, so it is damaged or is "
                    "not the published file. It was not kept. Try again, or set FINECAL_MIRROR to "
                    "a sound copy.",
                )
                kept.flush()
                try:
                    compact = file.keep(Path(kept.name)) if file.keep else None
                except InputError:
                    raise transfer.cut_short(file.url) from None
                if compact is not None:
                    kept.seek(0)
                    kept.truncate(kept.write(compact))


@contextmanager
def storing(path: Path) -> Iterator[IO[bytes]]:
    """A file of the cache, which appears only once it is whole."""
    for left in path.parent.glob(".*.partial"):
        with suppress(OSError):
            if time.time() - left.stat().st_mtime > _ABANDONED_SECONDS:
                left.unlink()
    called = f"The cache {cache_folder()} (set FINECAL_CACHE to move it)"
    with replacing(path, durable=True, called=called) as file:
        yield file


@contextmanager
def alone(name: str) -> Iterator[None]:
    """Wait for any other run that is fetching this. Without locks, both fetch it, to no harm."""
    lock = filelock.FileLock(cache_folder() / ".locks" / name.replace("/", "-"))
    with suppress(OSError, NotImplementedError):
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def reading(path: Path, *failures: type[BaseException]) -> Iterator[None]:
    """A file that was sound when it was kept can be spoilt later, as by a copy that was cut."""
    failures += (OSError,)
    try:
        yield
    except failures:
        raise InputError(
            f"{path}: this file of the cache is damaged or cannot be read. Delete it, and it will "
            "be downloaded again."
        ) from None
