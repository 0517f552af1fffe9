"""What the page, the methods paragraph and the terminal say of a run is true of that run."""

import re
from dataclasses import replace

import polars as pl
import pytest

import finecal as fc
from finecal.report import headline
from finecal.report.findings import Findings, describe_signals
from finecal.report.methods import methods_paragraph
from tests.builders import PANEL
from tests.report.reading import table_of, texts_in


def changed(result, **columns):
    return replace(
        result,
        signals=result.signals.with_columns(pl.Series(*column) for column in columns.items()),
    )


def methods(result):
    return methods_paragraph(result.record, Findings.of(describe_signals(result)))


def test_the_median_and_a_set_that_fell_short(visit, example):
    page = visit(
        changed(
            example[1],
            adjusted_size=[1, 6, 9, 40],
            adjusted_coverage=[0.99, 0.96, 0.7, 0.95],
            flags=[None, None, "capped", None],
        )
    )
    outcome = page.locator("#outcome").inner_text()
    assert "The median set has 7.5 variants." in outcome
    assert (
        "reaches 95% coverage for 3 of the 4 signals. It falls short of 95% for 1 of the 4 signals."
        in outcome
    )
    assert "2 signals are resolved" in page.locator(".lead").inner_text()
    assert (
        "fell short of that level for 1 of the 4 signals"
        in page.locator("#methods-text").inner_text()
    )


def test_a_set_with_no_coverage_can_still_fall_short(example):
    flags, coverage = ["sparse;capped", None, None, None], [None, 0.96, 0.96, 0.96]
    result = changed(example[1], flags=flags, adjusted_coverage=coverage)
    assert "fell short of that level for 1 of the 4 signals" in methods(result)
    assert "reaches 95% coverage for 3 of the 4 signals" in result._repr_html_()


def test_sets_are_judged_against_their_level_and_no_raw_name_shows(visit, example):
    result = changed(example[1], flags=["ld_mismatch", "capped", "few_variants", None])
    notes = [
        f"The file holds one region, so effects are corrected by {name}. Try `region`."
        for name in ("conditional_mean", "built_in_prior")
    ]
    page = visit(replace(result, record=result.record | {"notes": notes}), link="#signal-2")
    assert "coverage asked for" in texts_in(page, "coverage", "legend-label")
    assert page.locator("#coverage .mark-rule.role-mark line").evaluate_all(
        "(all) => all.map((line) => line.getAttribute('y2'))"
    ) == ["0"]
    lowest = page.locator("#coverage").evaluate("({view}) => view.scale('y').domain()[0]")
    assert lowest == pytest.approx(result.signals["standard_coverage"].min(), abs=0.03)
    text = page.locator("main").inner_text()
    assert "diagonal" not in text
    assert "PIP (posterior inclusion probability) is the chance" in text
    assert re.findall(r"\b[a-z]+_[a-z_]+\b|\bpip\b|`", text) == []


def test_one_signal_has_no_plots_across_signals(visit, meta):
    page = visit(meta[0])
    assert page.locator(".plot:visible").evaluate_all("(all) => all.map((plot) => plot.id)") == [
        "manhattan", "qq", "regional", "curve", "studies", "shortlist",
    ]  # fmt: skip


def test_a_weak_signal_has_its_conditional_p_beside_it(visit, example):
    weak = changed(
        example[1],
        flags=[None, None, "weak", None],
        neglog10p=[9.0] * 4,
        z_joint=[6.11, 6.11, 4.4172, 6.11],
    )
    page = visit(weak, link="#signal-3")
    signals = table_of(page, "#signal-table")
    assert (signals["P"][2], signals["Conditional P"][2], signals["Conditional P"][0]) == (
        "1.0e−9",
        "1.0e−5",
        "",
    )
    assert (
        "1.0e−9; given the locus’s other signals, 1.0e−5"
        in page.locator("#detail-facts").inner_text()
    )


def test_the_population_and_what_was_derived_are_told(visit, rich, locus):
    only_p = fc.read_sumstats(locus.gwas()).select("chrom", "pos", "id", "eaf", "neglog10p")
    for source, words in (
        (rich[0], "people, population EUR)"),
        (fc.run(only_p, cases=6000, controls=9000), "z-score was derived from its p-values, and standard errors were derived from allele frequencies and the numbers of cases and controls"),
    ):  # fmt: skip
        page = visit(source)
        assert words in page.locator("#sources").inner_text()
        assert words in page.locator("#methods-text").inner_text()


def test_a_sparse_signal_is_never_called_resolved(visit, locus, cli, tmp_path):
    thin = locus.gwas((14.0,))[locus.causal[0] % 12 :: 12]
    thin.write_csv(tmp_path / "thin.tsv", separator="\t")
    terminal = cli("run", tmp_path / "thin.tsv", "--out", tmp_path / "out").err
    signal = fc.load(tmp_path / "out").signals.row(0, named=True)
    assert (signal["flags"], signal["standard_size"] < 10) == ("sparse", True)
    for text in (terminal, visit(tmp_path / "out").locator(".opening").inner_text()):
        assert "its set may well miss the cause" in text
        assert not re.search("resolved|Its set has|median", text)


def test_small_sets_that_are_not_counted_do_not_belie_the_count(example):
    result = changed(example[1], adjusted_size=[1, 2, 3, 40], flags=["sparse"] * 3 + [None])
    assert list(headline.resolution(Findings.of(describe_signals(result)))) == [
        "Too few variants are known around 3 of the 4 signals, so their sets may well miss the cause.",
        "No other signal is resolved to fewer than ten variants.",
    ]


STEPS = (
    "Gibbs",
    "simulated repeats",
    "one causal variant",
    "were set aside",
    "meta-analysis",
    "panel’s error",
    "locus’s posterior",
)


@pytest.mark.parametrize(
    ("case", "done"),
    [
        ("rich", {"Gibbs", "were set aside", "panel’s error", "locus’s posterior"}),
        ("meta", {"Gibbs", "meta-analysis", "panel’s error", "locus’s posterior"}),
        ("wide", {"one causal variant"}),
        ({"coverage_model": "published", "replicates": 100}, {"Gibbs", "simulated repeats", "panel’s error", "locus’s posterior"}),
        ({"in_sample": True}, {"Gibbs", "locus’s posterior"}),
        ("no signs", {"one causal variant"}),
    ],
)  # fmt: skip
def test_the_methods_name_only_the_steps_that_were_done(request, locus, case, done):
    if case == "no signs":
        result = fc.run(fc.read_sumstats(locus.gwas()).drop("beta", "z", "se"), ld=PANEL)
    elif isinstance(case, dict):
        result = fc.run(locus.gwas(), ld=PANEL, **case)
    else:
        result = request.getfixturevalue(case)[1]
    assert {step for step in STEPS if step in methods(result)} == done
