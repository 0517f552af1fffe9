"""Scores of a small result whose every figure can be worked out by eye."""

from dataclasses import replace

import polars as pl
import pytest

from validation.worlds.running import Tables
from validation.worlds.scoring import agreement, figures, flags, score


def frame(**columns):
    return pl.DataFrame(columns).with_columns(trait=0, chrom=pl.lit("1"))


TRUTH = frame(
    pos=[1, 2, 3, 4, 5],
    block=[0, 0, 0, 1, 1],
    derived=["A"] * 5,
    true_beta=[0.5, 0.4, 0.0, 0.6, 0.0],
    true_z=[5.0, 4.0, 0.0, 6.0, 0.0],
    z=[7.0, None, 9.0, 6.0, 0.0],
    causal=[False, True, False, False, True],
    corrupted=[None, None, "wild", None, None],
).lazy()
TABLES = Tables(
    signals=frame(
        signal=[1, 2],
        pos=[1, 4],
        pip=[0.5, 0.95],
        effect_allele=["G", "A"],
        beta=[-0.7, 0.6],
        se=[0.1, 0.1],
        beta_corrected=[-0.6, 0.3],
        beta_corrected_low=[-0.8, 0.1],
        beta_corrected_high=[-0.4, 0.5],
        adjusted_coverage=[0.96, None],
        adjusted_size=[2, 2],
        standard_coverage=[0.9, None],
        standard_mass=[0.95, 0.97],
        flags=["weak", "weak;sparse"],
    ),
    # Position 2 is an untested cause, and 9 is in the panel alone.
    variants=frame(
        signal=[1, 1, 2, 2, 2],
        pos=[1, 2, 4, 9, 5],
        in_adjusted=[True, True, True, True, False],
        in_standard=[True, False, True, False, False],
    ),
    shortlist=frame(pos=[2, 4, 9, 1], pip=[0.99, 0.95, 0.92, 0.5]),
    excluded=frame(pos=[3, 4, 1], z_expected=[0.1, 0.2, None]),
)


def test_every_figure_is_as_worked_out():
    scored = score(TABLES, TRUTH)
    assert figures(scored) == pytest.approx(
        {
            "signals": 2, "held": 0.5, "held_se": 0.125**0.5, "claimed": 0.96, "no_claim": 0.5,
            "standard_held": 0, "standard_mass": 0.96, "standard_claimed": 0.9,
            "median_size": 2, "mean_size": 2, "found": 1, "recall": 0.5,
            "confident": 3, "confident_causal": 1 / 3, "loci_losing_a_row": 0.5, "caught": 1,
            "bias": -1, "raw_bias": 1, "rmse": 5**0.5, "raw_rmse": 2**0.5, "intervals": 0.5,
        }
    )  # fmt: skip
    assert flags(scored) == {"weak": 2, "sparse": 1}


def test_a_signal_with_no_set_counts_as_a_miss():
    tables = replace(TABLES, variants=TABLES.variants.filter(pl.col("signal") == 2))
    assert score(tables, TRUTH).signals["holds"].to_list() == [False, False]


def test_runs_disagree_when_a_signal_moves_or_its_pip_does():
    assert agreement(TABLES, TABLES) == {"same_signals": 1, "same_pip": 1}
    moved = TABLES.signals.with_columns(pos=pl.Series([1, 5]), pip=pl.Series([0.6, 0.95]))
    assert agreement(TABLES, replace(TABLES, signals=moved)) == {
        "same_signals": 1 / 3,
        "same_pip": 0,
    }
