"""Any value for any argument of any public function gives a result or an `InputError`.

Each function's own example supplies a call that works, and one argument at a time is spoilt.
Set FINECAL_FUZZ=all to try every value, which takes some minutes.
"""

import inspect
import os
import traceback
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import finecal as fc
from tests.api import PUBLIC, run_example
from tools.api_reference import parameters

# A refusal is quick, and a result may be slow. So each function is tried until it gives this many.
RESULTS = np.inf if os.environ.get("FINECAL_FUZZ") == "all" else 4
ODD = [
    None, True, 0, -1, 0.5, 3, 10**18, 10**400, 1e300, 1e-300, np.nan, -np.inf, 1j, "", "text",
    "a\0b", "x" * 300, b"bytes", Path("absent"), Path("example"), object(), [], [None], [[]], [0],
    ["text", "words"], [0.5, -1], [[1], [1, 2]], {}, {1: 2}, {"a": [1, 2], "b": [1]}, slice(2),
    pl.DataFrame(), pd.DataFrame({0: [1, "a"]}), pl.Series(["a"]), fc.LD.from_matrix([[1]]),
]  # fmt: skip
KINDS = (bool, np.uint8, np.int64, np.float16, np.float32, ">f8", complex, str, object)


def random_array(rng, shape):
    return rng.choice([0, 1, 2, -1, 0.5, 200], shape).astype(KINDS[rng.integers(len(KINDS))])


def spoilt(value, rng):
    """Values that are nearly this one, and so get further than the first check."""
    if isinstance(value, pl.DataFrame):
        yield from (value.clear(), value.head(1), value.lazy(), pl.concat([value, value]))
        for name in value.columns[:12]:
            yield value.drop(name)
            for fill in (None, np.nan, np.inf, 0, -1, "text", [1]):
                yield value.with_columns(pl.lit(fill).alias(name))
    elif isinstance(value, list | np.ndarray) and np.asarray(value).dtype.kind in "biuf":
        array = np.asarray(value)
        yield from (array[:0], array[:1], array[:-1], array.T, array[None], array[::-1], -1 * array)
        yield from (np.broadcast_to(array, array.shape), np.ma.masked_all(array.shape))
        yield from (array.astype(kind) for kind in KINDS if kind is not np.uint8)
        yield from (random_array(rng, array.shape) for _ in range(4))
        for fill in (np.nan, np.inf, 0, 1e300, 1e-300):
            yield np.full(array.shape, fill)
            yield np.append(fill, array.ravel()[1:]).reshape(array.shape)


def working_call(name, monkeypatch):
    """The function, and the arguments that its example gives it."""
    *path, last = name.split(".")[1:]
    owner, calls = reduce(getattr, path, fc), []
    function = getattr(owner, last)

    def record(*values, **named):
        calls.append(inspect.signature(function).bind(*values, **named))
        return function(*values, **named)

    with monkeypatch.context() as patch:
        patch.setattr(owner, last, record)
        assert run_example(name)
    return function, calls[0] if calls else None


@pytest.mark.parametrize("name", PUBLIC)
def test_no_argument_causes_a_crash(name, beside_example, monkeypatch):
    if isinstance(PUBLIC[name], type) and f"{name}(" not in PUBLIC[name].__doc__:
        return  # finecal makes these, and users only read them.
    function, call = working_call(name, monkeypatch)
    assert call, f"The example of {name} must call it by that name."
    rng, cases = np.random.default_rng(0), []
    for parameter in parameters(function):
        shapes = [rng.integers(4, size=dimensions) for dimensions in (0, 1, 1, 2, 2, 3)]
        values = [*ODD, *(random_array(rng, shape) for shape in shapes)]
        values += spoilt(call.arguments.get(parameter.name), rng)
        if parameter.name == "scheduler":  # Text would be looked up as a host.
            values = [value for value in values if not isinstance(value, str)]
        wrap = {
            parameter.VAR_KEYWORD: lambda v: {"level": v},
            parameter.VAR_POSITIONAL: lambda v: (v,),
        }
        cases += [(parameter.name, wrap.get(parameter.kind, lambda v: v)(v)) for v in values]
    results, crashes = 0, []
    for argument, value in map(cases.__getitem__, rng.permutation(len(cases))):
        changed = inspect.BoundArguments(call.signature, call.arguments | {argument: value})
        try:
            function(*changed.args, **changed.kwargs)
        except fc.InputError:
            continue
        except Exception as error:
            own = [f for f in traceback.extract_tb(error.__traceback__) if "finecal" in f.filename]
            place = f"{Path(own[-1].filename).name}:{own[-1].lineno}" if own else ""
            crashes.append(f"{place} {argument}={value!r:.50}: {error!r:.90}".replace("\n", " "))
        if (results := results + 1) >= RESULTS:
            break
    assert not crashes, "\n".join(sorted(crashes))
