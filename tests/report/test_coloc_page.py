import polars as pl
import pytest

import finecal as fc

HOSTILE = "</script><b>=gene"


def drawn(page, name):
    return page.evaluate("name => document.getElementById('regional').view.data(name)", name)


def test_each_pair_shows_its_verdict_and_both_signals(rich, locus, visit, tmp_path):
    folder, result = rich
    locus.gwas((-11.0,), seed=5).write_csv(tmp_path / "expression.tsv", separator="\t")
    panel = folder.parent / "panel.bed"
    pairs = fc.colocalise(
        folder, tmp_path / "expression.tsv", ld=panel, out=tmp_path / "report.tsv.gz"
    )
    page = visit(tmp_path)
    assert "Of 2 pairs of overlapping signals, 1 probably shares a cause." in page.inner_text(
        ".lead"
    )
    assert "The allele that raises out lowers expression.tsv." in page.inner_text("#detail")
    assert "<code>" not in page.inner_text("main")
    assert str(tmp_path) not in page.content()

    page.click("tr[data-pair='2'] td:nth-child(2)")
    page.wait_for_selector("#detail[data-open='2']")
    assert "Pair 2: distinct" in page.inner_text("#detail")
    assert "Pair 1" not in page.inner_text("#detail")
    top = result.signals.filter(signal=pairs["signal_1"][1])["pos"][0]
    peaks = [max(drawn(page, f"points_{side}"), key=lambda p: p["neglog10p"]) for side in (0, 1)]
    assert peaks[0]["pos"] == top
    assert peaks[0]["r2"] == 1
    assert peaks[1]["r2"] < 0.1  # Both are coloured by the first's top variant.
    assert page.evaluate("document.activeElement.id") == "detail"
    page.evaluate("location.hash = '#pair-9'")
    page.wait_for_selector("#missing:visible")
    assert page.locator("#detail").is_hidden()


def test_a_published_table_is_drawn_as_bayes_factors_and_its_names_stay_text(rich, visit, tmp_path):
    rich[1].export(tmp_path / "lbf.tsv", format="lbf")
    table = pl.read_csv(tmp_path / "lbf.tsv", separator="\t")
    fc.colocalise(
        rich[0], table.with_columns(molecular_trait_id=pl.lit(HOSTILE)), out=tmp_path / "report.tsv"
    )
    page = visit(tmp_path, width=380)
    assert HOSTILE in page.inner_text("#signal-table")
    assert "The direction is unknown" in page.inner_text("#detail")
    assert "log10 Bayes factor" in page.text_content("#regional")
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_page_with_no_pairs_says_so(rich, visit, tmp_path):
    fc.colocalise(rich[0], rich[0], region="3:1-9", out=tmp_path / "report.tsv")
    assert "nothing to compare" in visit(tmp_path).inner_text("main")


def test_only_an_earlier_comparisons_page_is_replaced_or_removed(rich, tmp_path):
    folder, before = rich[0], (rich[0] / "report.html").read_bytes()
    with pytest.raises(fc.InputError, match="not this command's own page"):
        fc.colocalise(folder, folder, out=folder / "report.tsv")
    (tmp_path / "mine.html").write_bytes(before)
    fc.colocalise(folder, folder, out=tmp_path / "mine.tsv", report=False)
    assert (tmp_path / "mine.html").read_bytes() == (folder / "report.html").read_bytes() == before
    for report in (True, True, False):
        fc.colocalise(folder, folder, out=tmp_path / "pairs.tsv", report=report)
        assert (tmp_path / "pairs.html").exists() == report
