"""What finecal tells users: errors that stop it, and notes that do not.

A message names a parameter as Python writes it, in backticks. The command respells it as a flag.
"""

import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

log = logging.getLogger("finecal")
_LONGEST_NAME, _LONGEST_PATH = 255, 4095  # bytes


class InputError(ValueError):
    """Input that cannot be used. The message names the file, the cause and the cure.

    Examples
    --------
    >>> try:
    ...     fc.simulate_variants(100, heritability=2)
    ... except fc.InputError as error:
    ...     print(error)
    The heritability must lie between 0 and 1, not 2.
    """


class Notes(list[str]):
    """Messages for the user, logged once each and kept for the record of a run."""

    def add(self, message: str) -> None:
        if message not in self:
            self.append(message)
            log.warning(message)


@contextmanager
def refusing(
    problem: Callable[[Exception], InputError], *failures: type[Exception]
) -> Iterator[None]:
    """Turn a library's failure to read a file into a message. One of finecal's own passes."""
    try:
        yield
    except InputError:
        raise
    except failures as error:
        raise problem(error) from None


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def require_fraction(name: str, value: float) -> None:
    require(0 < value < 1, f"{name} must lie between 0 and 1, not {value:g}.")


def require_index(name: str, index: int, count: int) -> None:
    require(-count <= index < count, f"`{name}` must be from 0 to {count - 1:,}, not {index}.")


def require_path(name: str, path: str | os.PathLike[str]) -> None:
    """Refuse what no file can be called, at which the operating system raises its own errors."""
    text = os.fspath(path).encode(errors="replace")
    short = len(text) <= _LONGEST_PATH and max(map(len, text.split(b"/"))) <= _LONGEST_NAME
    require(short and b"\0" not in text, f"`{name}` cannot be a file's name: {path!r:.60}.")


def require_choice(kind: str, value: str, choices: Iterable[str]) -> None:
    names = list(choices)
    if value not in names:
        close = get_close_matches(value, names, n=1)
        guess = f" Did you mean {close[0]}?" if close else ""
        raise InputError(f"Unknown {kind} {value!r}.{guess} Available: {listed(names, 40)}.")


def listed(names: Iterable[object], most: int = 5) -> str:
    """The first few names, for a message."""
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(str(name)[:60] for name in names[:most]) + rest


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def naming(**columns: str) -> str:
    """The argument that names these columns, for a message."""
    return f"`columns={json.dumps(columns, ensure_ascii=False)}`"


def described(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
