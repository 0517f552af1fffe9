import inspect
from dataclasses import dataclass

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

import finecal as fc
from finecal.cli.flags import as_flags, flag, with_flags
from finecal.options.declare import Group, declared_in, option
from finecal.options.run import RUN_GROUPS, RunOptions


def test_one_declaration_reaches_the_function_its_help_the_command_and_the_record(cli):
    usage, record = cli("run", "--help").out, RunOptions.of(1, {}).record()
    for name, _, _ in declared_in(RUN_GROUPS):
        assert name in inspect.signature(fc.run).parameters
        assert f"\n{name}\n" in fc.run.__doc__
        assert flag(name) in usage
        assert name in record


def test_a_new_option_needs_only_its_declaration():
    @dataclass(frozen=True, kw_only=True)
    class Extra(Group):
        flank_size: int = option("whole", "How far to look.", 10)

    app, seen = typer.Typer(), []

    @app.command()
    @with_flags(Extra)
    def command(**given):
        seen.append(Extra.of(given))

    assert CliRunner().invoke(app, ["--flank-size", "2,000"]).exit_code == 0
    assert seen == [Extra(flank_size=2000)]


def test_values_are_given_once_or_once_for_each_study():
    options = RunOptions.of(2, {"n": np.array([10, 20]), "min_maf": 0.01})
    assert [(own.n, own.min_maf) for own in options.reading] == [(10, 0.01), (20, 0.01)]
    with pytest.raises(fc.InputError, match="`n` was given 3 times"):
        RunOptions.of(2, {"n": [1, 2, 3]})


@pytest.mark.parametrize(
    ("given", "message"),
    [({"levle": 0.9}, "Did you mean level"), ({"level": "high"}, "`level` must be a number"), ({"seed": 1.5}, "whole number")],
)  # fmt: skip
def test_a_wrong_option_is_named_as_python_spells_it(given, message):
    with pytest.raises(fc.InputError, match=message):
        fc.run("gwas.tsv", **given)


def test_the_command_shows_flags_for_parameters(cli):
    assert cli("run", "g", "--out", "o", "--max-signals", 0).refused("--max-signals must be")
    assert as_flags('`columns={"chrom": "C", "p": ""}`') == "--column chrom=C --column p="
