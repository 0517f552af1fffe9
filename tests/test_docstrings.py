"""Each public name says what it takes and returns, and shows it in an example that runs."""

import inspect

import pytest

from tests.api import PUBLIC, run_example
from tools import api_reference


def test_the_walk_finds_functions_methods_and_plots():
    assert {"fc.run", "fc.LD.from_matrix", "fc.Result.write", "fc.plots.qq"} <= set(PUBLIC)


@pytest.mark.parametrize("name", PUBLIC)
def test_parameters_result_and_example_are_described(name):
    value, text = PUBLIC[name], api_reference.parsed(PUBLIC[name])
    cure = "Complete its docstring or, if users have no need of it, list it in INTERNAL."
    described = {
        word.strip("* ")
        for item in text["Parameters"]
        if item.desc
        for word in item.name.split(",")
    }
    assert text["Summary"], cure
    assert described == {p.name for p in api_reference.parameters(value)}, cure
    if not isinstance(value, type) and inspect.signature(value).return_annotation not in (
        None,
        "None",
    ):
        assert text["Returns"] and all(item.desc for item in text["Returns"]), cure
    assert any(line.startswith(">>>") for line in text["Examples"]), cure


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name, beside_example):
    assert run_example(name)


def test_the_reference_has_every_name_and_the_declared_options():
    page = api_reference.reference()
    assert [name for name in PUBLIC if f"# {name} " not in page] == []
    assert "- `min_maf`: " in page
    assert "{options}" not in page
