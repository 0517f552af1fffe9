"""The page, the workbook and the figures of a folder of molecular QTLs."""

import re

import fastexcel
import polars as pl
import pytest

import finecal as fc
from finecal.batch.qtl import run


def test_the_page_counts_and_lists_the_traits(genes, whole):
    page = (genes.folder / "out" / "report.html").read_text()
    reported = whole.traits["reported"].sum()
    assert f"<b>{len(whole.signals)} signals</b> in {reported} of 24 traits" in page
    assert all(f">{trait}<" in page for trait in whole.traits["trait"])
    assert "the 40 covariates of covariates.tsv" in page
    assert "5e-8" not in page.partition("<script")[0]
    assert str(genes.folder) not in page


def test_a_page_shows_only_the_strongest_traits_and_says_so(genes, tmp_path, monkeypatch, cli):
    monkeypatch.setattr(run, "MOST_DRAWN", 1)
    result = fc.run_qtl(genes.first(6), out=tmp_path, **genes.options)
    page, strongest = (tmp_path / "report.html").read_text(), result.traits.top_k(1, by="neglog10p")
    shown = result.signals.join(strongest, on="trait", how="semi")["signal"]
    assert re.findall(r'<tr data-signal="(\d+)"', page) == [str(number) for number in shown]
    assert "of the strongest traits" in page
    assert cli("report", tmp_path).status == 0
    assert (tmp_path / "report.html").read_text() == page

    other = result.signals.join(strongest, on="trait", how="anti").row(0, named=True)
    points = fc.plots.regional(result, other["signal"]).data["points"]
    top = points.filter(pl.col("pos") == other["pos"])
    assert len(points) > 100
    assert top["r2"].to_list() == [1]


def test_the_workbook_has_a_sheet_of_traits(whole, tmp_path):
    whole.export(tmp_path / "qtl.xlsx")
    book = fastexcel.read_excel(tmp_path / "qtl.xlsx")
    assert book.sheet_names == ["traits", "signals", "variants", "shortlist", "methods"]
    traits, signals = (book.load_sheet(name).to_polars() for name in ("traits", "signals"))
    assert traits["Chance of a signal"].to_list() == pytest.approx(
        whole.traits["probability"].to_list()
    )
    assert signals["Trait"].to_list() == whole.signals["trait"].to_list()
