"""A results folder: claimed before the work starts, resumable, and replaced only when whole."""

import io
import json
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType

import filelock
import polars as pl

from finecal import defaults
from finecal.errors import InputError, require
from finecal.io.files import PathLike, replacing, writing

RECORD = "run.json"
WORK = ".finecal-work"


@dataclass(frozen=True, slots=True)
class Checkpoints:
    """The finished pieces of one run, by number."""

    path: Path
    called: Path

    def finished(self, number: int) -> dict[str, pl.DataFrame] | None:
        with suppress(OSError, pl.exceptions.PolarsError):
            packed = pl.read_ipc_stream((self.path / f"{number}.arrow").read_bytes())
            if len(packed):  # It has no row if it was cut short after its header.
                return {column.name: column[0].struct.unnest() for column in packed}
        return None

    def keep(self, number: int, tables: Mapping[str, pl.DataFrame]) -> None:
        packed = pl.DataFrame([table.to_struct(name).implode() for name, table in tables.items()])
        content = io.BytesIO()
        packed.write_ipc_stream(content, compression="lz4")
        with replacing(self.path / f"{number}.arrow", called=self.called) as file:
            file.write(content.getbuffer())


class Folder:
    """Work waits in a hidden folder. The record lists what finecal wrote, and goes in last."""

    def __init__(
        self,
        path: PathLike,
        names: Iterable[str],
        inputs: Iterable[Path] = (),
        record: str = RECORD,
    ) -> None:
        self.path, self._names, self._inputs = Path(path), [*names, record], list(inputs)
        self._record, self._work = record, self.path / WORK
        self._staged, self._loci = self._work / "staged", self._work / "loci"

    def __enter__(self) -> "Folder":
        require(
            self.path.is_dir() or not self.path.exists(),
            f"{self.path} is a file. Give `out` a folder.",
        )
        self._created = not self.path.exists()
        with writing(self.path):
            self._work.mkdir(parents=True, exist_ok=True)
        self._lock = filelock.FileLock(self._work / "lock", blocking=False)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise InputError(f"{self.path}: another finecal is writing there now.") from None
        except OSError:  # Some cluster file systems have no locks.
            pass
        try:
            self._finish()
            self._check_ownership()
        except BaseException as error:
            self.__exit__(type(error), error, None)
            raise
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        if not (self._staged / self._record).exists():
            shutil.rmtree(self._staged, ignore_errors=True)
            if kind is None or not any(self._loci.glob("*/*")):
                shutil.rmtree(self._work, ignore_errors=True)
        self._lock.release()
        if self._created:
            with suppress(OSError):
                self.path.rmdir()

    def checkpoints(self, fingerprint: str) -> Checkpoints:
        """Keep the finished work of a run with this fingerprint, and drop any other's."""
        for other in self._loci.glob("*"):
            if other.name != fingerprint:
                shutil.rmtree(other)
        return Checkpoints(self._loci / fingerprint, self.path)

    def staged(self, name: str) -> Path:
        """Where to write one of the folder's files, until `publish` moves them all into place."""
        return self._staged / name

    def publish(
        self, record: Mapping[str, object], files: Mapping[str, bytes] | None = None
    ) -> None:
        self._check_ownership()
        described = {
            "program": "finecal",
            "version": defaults.VERSION,
            **record,
            "files": self._names[:-1],
        }
        listing = json.dumps(described, indent=2, allow_nan=False) + "\n"
        for name, content in {**(files or {}), self._record: listing.encode()}.items():
            with replacing(self.staged(name), durable=True, called=self.path / name) as file:
                file.write(content)
        self._finish()

    def _finish(self) -> None:
        """Move a wholly staged result into place. If that is cut short, the next run does."""
        if not (self._staged / self._record).exists():
            shutil.rmtree(self._staged, ignore_errors=True)
            return
        with writing(self.path):
            earlier = self._work / "earlier.json"
            if self._listed(self.path / self._record) is not None:
                (self.path / self._record).replace(earlier)
            new = self._listed(self._staged / self._record) or []
            for name in set(self._listed(earlier) or []) - set(new):
                (self.path / name).unlink(missing_ok=True)
            for name in [*new, self._record]:
                if (self._staged / name).exists():
                    (self.path / name).parent.mkdir(exist_ok=True)
                    (self._staged / name).replace(self.path / name)
            earlier.unlink(missing_ok=True)

    def _listed(self, record: Path) -> list[str] | None:
        """The files that a record of finecal's lists, or None if it is not such a record."""
        try:
            content = json.loads(record.read_bytes())
            names = content["files"] if content["program"] == "finecal" else None
            return names and [
                name
                for name in names
                if Path(name).parts[0] not in ("/", "..") and ".." not in name
            ]
        except (OSError, ValueError, KeyError, TypeError, IndexError):
            return None

    def _check_ownership(self) -> None:
        listed = self._listed(self.path / self._record)
        own = set() if listed is None else {*listed, self._record}
        for name in {*self._names, *own}:
            target = self.path / name
            if not (target.exists() or target.is_symlink()):
                continue
            is_input = any(
                source.exists() and target.exists() and target.samefile(source)
                for source in self._inputs
            )
            require(
                not is_input,
                f"{target} is an input, and finecal never overwrites one. Choose another `out`.",
            )
            require(
                name in own,
                f"{target} exists, and finecal did not write it. Move it, or choose another `out`.",
            )
