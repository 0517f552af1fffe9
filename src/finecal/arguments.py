"""The edge of the Python API, where a caller's values are checked before any work is done.

`@checked` holds each argument to its annotation. Shapes and ranges are the function's own to
check, with `as_array` and `require`. Kernels do not check their bounds, so this comes first.
"""

import inspect
import math
import os
import reprlib
import sys
from collections import abc
from collections.abc import Callable
from functools import cache, wraps
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import ArrayLike

from finecal.errors import InputError, require, require_path

Public = TypeVar("Public", bound=Callable[..., object])

_CALLED: dict[object, str] = {
    float: "a finite number",
    int: "a whole number",
    bool: "True or False",
    str: "text",
    os.PathLike: "a path",
    np.ndarray: "an array of numbers",
    abc.Callable: "a function",
    abc.Mapping: "a dict",
    NoneType: "None",
}
_LARGEST = sys.float_info.max
_ARRAY_LIKE = set(get_args(getattr(ArrayLike, "__value__", ArrayLike)))


class _Mismatch(Exception):
    """A value is not of one type, but may be of the next."""


def checked(public: Public) -> Public:
    """Refuse arguments that do not fit a function's annotations, or a class's.

    Numbers arrive as plain Python, sequences as lists, and array-likes as arrays of numbers.
    """
    if isinstance(public, type):
        public.__init__ = checked(public.__init__)  # type: ignore[misc]
        return cast(Public, public)
    parameters = inspect.signature(public).parameters.values()
    positional = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
    hints = cache(lambda: get_type_hints(public))  # A method's own class does not exist yet.

    def check(name: str, value: object) -> object:
        return _argument(name, value, hints()[name]) if name in hints() else value

    @wraps(public)
    def edge(*values: object, **named: object) -> object:
        return public(
            *map(check, positional, values),
            *values[len(positional) :],
            **{name: check(name, value) for name, value in named.items()},
        )

    return cast(Public, edge)


def as_array(
    name: str,
    values: object,
    *,
    dimensions: int | None = None,
    length: int | None = None,
    finite: bool = False,
) -> np.ndarray:
    """An array of real numbers, in their own type. What is masked or missing becomes NaN.

    With `length`, it has that many rows.
    """
    try:
        array = _numbers(values)
    except _Mismatch:
        raise InputError(f"`{name}` must be an array of numbers, not {_shown(values)}.") from None
    if dimensions is not None and array.ndim != dimensions:
        raise InputError(
            f"`{name}` must have {dimensions} dimension{'s' * (dimensions != 1)}, and its shape "
            f"is {array.shape}."
        )
    if length is not None and array.shape[:1] != (length,):
        raise InputError(f"`{name}` must be of length {length:,}, and its shape is {array.shape}.")
    require(not finite or np.isfinite(array).all(), f"`{name}` has missing or infinite values.")
    return array


def _argument(name: str, value: object, hint: object) -> object:
    try:
        value = _converted(value, hint)
    except _Mismatch:
        raise InputError(f"`{name}` must be {_called(hint)}, not {_shown(value)}.") from None
    if {object, os.PathLike} & {get_origin(member) or member for member in _alternatives(hint)}:
        for each in value if isinstance(value, list | tuple) else [value]:
            if isinstance(each, str | os.PathLike):
                require_path(name, each)
    if name == "seed" and isinstance(value, int):
        require(value >= 0, f"`seed` must be 0 or more, not {value}.")
    return value


def _alternatives(hint: object) -> tuple[Any, ...]:
    hint = getattr(hint, "__value__", hint)
    return _flattened(get_args(hint)) if get_origin(hint) in (Union, UnionType) else (hint,)


@cache
def _flattened(members: tuple[object, ...]) -> tuple[Any, ...]:
    """The members of a union, with `np.ndarray` for all those that make up `ArrayLike`."""
    if _ARRAY_LIKE.issubset(members):
        return (*(member for member in members if member not in _ARRAY_LIKE), np.ndarray)
    return tuple(each for member in members for each in _alternatives(member))


def _converted(value: object, hint: object) -> object:
    for member in _alternatives(hint):
        try:
            return _as_one(value, get_origin(member) or member, get_args(member))
        except _Mismatch:
            continue
    raise _Mismatch


def _as_one(value: Any, kind: Any, inner: tuple[object, ...]) -> object:
    if kind is Any or isinstance(kind, TypeVar):
        return value
    if kind is np.ndarray:
        return _numbers(value)
    if kind in (float, int, bool):
        return _scalar(value.item() if getattr(value, "shape", None) == () else value, kind)
    if kind in (abc.Sequence, list, tuple):
        column = len(getattr(value, "shape", ())) == 1
        if column or isinstance(value, list | tuple | range | set | abc.KeysView):
            fixed = kind is tuple and ... not in inner
            hints = inner if fixed else (inner[:1] or (object,)) * len(value)
            if len(hints) == len(value):
                return (tuple if kind is tuple else list)(map(_converted, value, hints))
    elif (
        (isinstance(value, str) and value in inner) if kind is Literal else isinstance(value, kind)
    ):
        return value
    raise _Mismatch


def _scalar(value: object, kind: type) -> object:
    if kind is bool:
        fits = isinstance(value, Integral) and value in (0, 1)
    elif isinstance(value, bool) or not isinstance(value, Real):
        fits = False
    else:
        fits = -_LARGEST <= cast(float, value) <= _LARGEST
        fits = fits and (kind is float or value == math.floor(value))
    if not fits:
        raise _Mismatch
    return value if kind is float and isinstance(value, int) else kind(value)


def _numbers(values: object) -> np.ndarray:
    if values is None or isinstance(values, str | bytes):
        raise _Mismatch
    if isinstance(values, np.ma.MaskedArray) and values.dtype.kind in "biuf":
        return np.ma.filled(values.astype(np.float64), np.nan)
    try:
        if hasattr(values, "iloc") and np.asarray(values).dtype == object:  # pandas' own NA
            values = values.to_numpy(np.float64, na_value=np.nan)  # type: ignore[attr-defined]
        array = np.asarray(values)
        array = array.astype(np.float64) if array.dtype in (object, np.float16) else array
    except (TypeError, ValueError, OverflowError):
        raise _Mismatch from None
    if array.dtype.kind not in "biuf":
        raise _Mismatch
    return array


def _called(hint: object) -> str:
    names: list[str] = []
    for member in _alternatives(hint):
        kind, inner = get_origin(member) or member, get_args(member)
        if kind is Literal:
            names += map(repr, inner)
        elif kind is tuple and inner and ... not in inner:
            names.append(f"{len(inner)} values, each {_called(inner[0])}")
        elif kind in (abc.Sequence, list, tuple):
            names.append(f"a list in which each is {_called(inner[0])}" if inner else "a list")
        else:
            called = _CALLED.get(kind) or getattr(kind, "_called", None)
            names.append(called or f"of the type {kind.__name__}")
    return ", or ".join(name for name in names if name != "None")


def _shown(value: object) -> str:
    plain = isinstance(value, str | Real | list | tuple | None)
    return reprlib.repr(value) if plain else type(value).__name__
