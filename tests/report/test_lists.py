"""A reader can find every variant, and get the variants out of the page."""

from dataclasses import replace

import polars as pl
import pytest
from playwright.sync_api import expect

from tests.report.reading import SEARCH_EACH, as_table, downloaded, opened, search, table_of


def test_any_set_and_all_the_sets_can_be_downloaded_or_copied(visit, example):
    folder, result = example
    page = visit(folder, link="#signal-3")
    either = pl.col("in_adjusted") | pl.col("in_standard")
    for kind, expected in (
        ("adjusted", result.variants.filter("in_adjusted", signal=3)),
        ("standard", result.variants.filter("in_standard", signal=3)),
        ("all", result.variants.filter(either)),
    ):
        name, content = downloaded(page, f"#take-{kind} :text('Download')")
        assert name == (
            "gwas-all-sets.tsv"
            if kind == "all"
            else f"gwas-signal-3-{result.signals['id'][2]}-{kind}-set.tsv"
        )
        table, exact = (
            as_table(content),
            ["signal", "pos", "id", "effect_allele", "other_allele", "in_adjusted", "in_standard"],
        )
        assert table[exact].equals(expected[exact])
        for column in ("pip", "beta", "se", "neglog10p"):
            assert table[column].to_list() == pytest.approx(expected[column].to_list(), rel=6e-4)
        page.click(f"#take-{kind} :text('Copy')")
        expect(page.locator("#said")).to_have_text(f"Copied {len(expected)} rows.")
        assert page.evaluate("navigator.clipboard.readText()") == content.decode()


def test_the_shortlist_follows_the_budget(visit, example):
    folder, result = example
    page = visit(folder)
    for budget in (7, 10**6):
        page.fill("#budget", str(budget))
        expected = result.shortlist.head(budget)
        expect(page.locator("#bought")).to_contain_text(
            f"best {len(expected)} variants, expect {expected['expected_causal'][-1]:.1f} "
        )
        assert table_of(page, "#shortlist-table")["Variant"] == expected["id"].to_list()
        table = as_table(downloaded(page, "#take-shortlist :text('Download')")[1])
        assert table["id", "signal", "pos"].equals(expected["id", "signal", "pos"])
        assert table["pip"].to_list() == pytest.approx(expected["pip"].to_list(), rel=6e-4)
    assert expected["signal"].has_nulls()
    page.fill("#budget", "-3")
    expect(page.locator("#bought")).to_have_text("Enter a number of variants.")


@pytest.mark.parametrize("run", ["wide", "example", "rich"])
def test_every_set_member_is_listed_and_found(visit, request, run):
    folder, result = request.getfixturevalue(run)
    page = visit(folder)
    listed = table_of(page, "#variant-table")
    assert [
        name.removesuffix(" not tested") for name in listed["Variant"]
    ] == result.variants.filter(signal=1)["id"].to_list()
    assert listed["Standard set"].count("✓") == result.signals["standard_size"][0]
    members = result.variants.group_by("id", "chrom", "pos", "effect_allele", "other_allele").agg(
        pl.col("signal").sort()
    )
    for query in (
        pl.col("id").str.to_uppercase(),
        pl.format("{}:{}:{}:{}", "chrom", "pos", "other_allele", "effect_allele"),
        pl.format("chr{}_{}_{}_{}", "chrom", "pos", "effect_allele", "other_allele"),
    ):
        assert (
            page.evaluate(SEARCH_EACH, members.select(query).to_series().to_list())
            == members["signal"].to_list()
        )


def test_search_takes_genes_flags_and_places(visit, rich):
    result = rich[1]
    signals = result.signals.with_columns(flags=pl.Series([None, "uneven_n;weak"]))
    page = visit(replace(result, signals=signals))
    top, (wild,) = result.signals.row(1, named=True), result.excluded["id"]
    for query, expected in (
        ("faraway1", [1, 2]),
        ("uneven_n", [2]),
        ("Uneven N", [2]),
        (f"chr20:{top['pos']:,}", [1, 2]),
        (f"21:{top['pos']}", []),
        (f"20:{top['pos']}:{top['effect_allele']}:TTT", []),
        ("20:1-9000000", [1, 2]),
        ("rs0", []),
        ("", [1, 2]),
    ):
        assert search(page, query) == expected, query
    search(page, wild)
    assert (
        page.locator("#found").inner_text()
        == f"{wild} was left out: {result.excluded['reason'][0]}."
    )
    assert search(page, top["id"]) == [2]
    assert (
        page.locator("#found").inner_text()
        == f"{top['id']} is in signal 2’s adjusted and standard sets."
    )
    page.keyboard.press("Enter")
    opened(page, 2)
    assert page.locator("#variant-table .sought td").first.inner_text() == top["id"]


def test_the_page_shows_what_the_model_knows(visit, rich):
    folder, result = rich
    page = visit(folder)
    (untested,) = result.variants.filter(~pl.col("tested"), signal=1).rows(named=True)
    name = "20:{pos}:{other_allele}:{effect_allele}".format(**untested)
    assert f"{name} not tested" in table_of(page, "#variant-table")["Variant"]
    (wild,) = result.excluded.rows(named=True)
    left_out = table_of(page, "#excluded-table")
    assert (left_out["Variant"], left_out["z"]) == ([wild["id"]], ["12.0"])
    assert float(left_out["Expected z"][0].replace("−", "-")) == pytest.approx(
        wild["z_expected"], abs=0.05
    )
    assert table_of(page, "#signal-table")["Nearest gene"] == ["SEPT1", "MARCH2"]
    top = result.signals.row(0, named=True)
    odds = "{odds_ratio:.3f} ({odds_ratio_low:.3f} to {odds_ratio_high:.3f})".format(**top)
    assert odds in page.locator("#detail-facts").inner_text()


def test_each_studys_effect_is_shown(visit, meta):
    folder, result = meta
    page = visit(folder)
    studies = table_of(page, "#study-effects table")
    assert studies["Study"] == ["north.tsv", "south.tsv", "All studies"]
    effects = [float(text.replace("−", "-")) for text in studies["Effect"]]
    assert effects == pytest.approx([*result.studies["beta"], *result.signals["beta"]], rel=0.006)
    assert "south.tsv" in page.locator("#studies").text_content()
