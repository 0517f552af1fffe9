from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.typing import ArrayLike

from finecal.arguments import as_array, checked
from finecal.arrays import FloatArray, Seed
from finecal.errors import InputError
from finecal.io.files import PathLike


def through(hint, value):
    @checked
    def function(seed: hint):
        return seed

    return function(value)


@pytest.mark.parametrize(
    ("hint", "value", "expected"),
    [
        (int, 1e6, 1_000_000),
        (int, np.uint8(3), 3),
        (float, np.array(0.5), 0.5),
        (bool, np.True_, True),
        (float | None, None, None),
        (int | Sequence[int], np.arange(2), [0, 1]),
        (Sequence[str], pl.Series(["a"]), ["a"]),
        (tuple[float, float], [0.1, 0.2], (0.1, 0.2)),
        (PathLike, Path("a"), Path("a")),
        (Literal["a", "b"], "b", "b"),
        (ArrayLike | None, None, None),
        (Callable[[int], int], abs, abs),
    ],
)
def test_values_that_fit_arrive_as_plain_python(hint, value, expected):
    arrived = through(hint, value)
    assert arrived == expected
    assert type(arrived) is type(expected)


@pytest.mark.parametrize(
    ("hint", "value", "message"),
    [
        (int, 1.5, "a whole number, not 1.5"),
        (int, True, "a whole number"),
        (float, np.nan, "a finite number"),
        (float, "0.5", "a finite number, not '0.5'"),
        (bool, "no", "True or False"),
        (Sequence[str], "abc", "a list in which each is text"),
        (tuple[float, float], [0.1], "2 values"),
        (ArrayLike, [[1], [1, 2]], "an array of numbers"),
        (ArrayLike | None, ["1", "2"], "an array of numbers"),
        (FloatArray, np.ones(2, complex), "an array of numbers"),
        (Seed, -1, "0 or more"),
    ],
)
def test_other_values_are_refused_by_name(hint, value, message):
    with pytest.raises(InputError, match=f"`seed` must be {message}"):
        through(hint, value)


@pytest.mark.parametrize(
    "values",
    [
        [1, None],
        np.ma.masked_equal([1, -9], -9),
        pd.Series([1, None], dtype="Int64"),
        pl.Series([1, None]),
    ],
)
def test_every_kind_of_missing_value_becomes_nan(values):
    np.testing.assert_array_equal(through(ArrayLike, values), [1, np.nan])


def test_a_class_is_checked_when_it_is_made():
    @checked
    @dataclass(frozen=True, slots=True)
    class Cohort:
        n: int

    assert Cohort(2.0).n == 2
    with pytest.raises(InputError, match="`n` must be a whole number"):
        Cohort(n="2")


@pytest.mark.parametrize("wanted", [{"dimensions": 2}, {"length": 3}, {"finite": True}])
def test_an_array_is_held_to_its_shape(wanted):
    with pytest.raises(InputError, match="`z`"):
        as_array("z", [1, np.inf], **wanted)
