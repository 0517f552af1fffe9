"""Text that is slow to build and the same in every run, kept in the user's cache."""

from collections.abc import Callable
from contextlib import suppress

import platformdirs

from finecal.errors import InputError
from finecal.io.files import replacing


def kept(name: str, build: Callable[[], str]) -> str:
    """`name` must change whenever the text would. An unwritable cache only costs time."""
    path = platformdirs.user_cache_path("finecal") / "report" / name
    with suppress(OSError):
        return path.read_text(encoding="utf-8")
    text = build()
    with suppress(InputError), replacing(path, durable=True) as file:
        file.write(text.encode())
    return text
