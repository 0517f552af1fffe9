"""Every public name, and its docstring's example, run where the bundled example lies."""

import doctest
import inspect

import numpy as np
import polars as pl

import finecal as fc
from tools import api_reference

PUBLIC = dict(api_reference.public())


def run_example(name):
    """Whether it printed what it shows."""
    text, names = inspect.getdoc(PUBLIC[name]) or "", {"fc": fc, "np": np, "pl": pl}
    examples = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    return not doctest.DocTestRunner(optionflags=flags).run(examples).failed
