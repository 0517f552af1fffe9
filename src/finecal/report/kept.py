"""What is slow to build and the same in every run, kept in the user's cache."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import jinja2
import platformdirs

from finecal.errors import InputError
from finecal.io.files import replacing


def kept(name: str, build: Callable[[], str]) -> str:
    """`name` must change whenever the text would."""
    if (content := _read(name)) is None:
        _write(name, content := build().encode())
    return content.decode()


class KeptTemplates(jinja2.BytecodeCache):
    """Compiling a page's templates takes longer than filling them. Jinja notices any change."""

    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        bucket.bytecode_from_string(_read(bucket.key) or b"")

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        _write(bucket.key, bucket.bytecode_to_string())


def _path(name: str) -> Path:
    """Never under FINECAL_CACHE, which a group may share: these files are code, and are run."""
    return platformdirs.user_cache_path("finecal") / "report" / name


def _read(name: str) -> bytes | None:
    with suppress(OSError):
        return _path(name).read_bytes()
    return None


def _write(name: str, content: bytes) -> None:
    """A cache that cannot be written only costs time."""
    with suppress(InputError), replacing(_path(name), durable=True) as file:
        file.write(content)
