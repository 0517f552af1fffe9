from dataclasses import replace
from pathlib import Path

import openpyxl
import polars as pl
import pytest

import finecal as fc
from finecal.report import workbook

FORMAT_1 = Path(__file__).parents[1] / "results" / "format_1"


def cells(path, sheet):
    """A sheet's cells, by heading."""
    return {first.value: rest for first, *rest in openpyxl.load_workbook(path)[sheet].columns}


def values(path, sheet):
    return {name: [cell.value for cell in own] for name, own in cells(path, sheet).items()}


def test_the_workbook_has_the_tables_with_a_key_and_the_methods(example, cli, tmp_path):
    (folder, result), path = example, tmp_path / "supplement.xlsx"
    assert cli("export", folder, "--out", path).status == 0
    book = openpyxl.load_workbook(path)
    assert book.sheetnames == ["signals", "variants", "shortlist", "methods"]
    key = dict(book["methods"].values)
    for name in book.sheetnames[:3]:
        sheet, table = values(path, name), getattr(result, name)
        assert sheet["Variant"] == table["id"].to_list()
        assert sheet["PIP"] == pytest.approx(table["pip"].to_list())
        assert all(key[heading] and "_" not in heading for heading in sheet)
    inside = [answer == "yes" for answer in values(path, "variants")["In adjusted set"]]
    assert inside == result.variants["in_adjusted"].to_list()
    assert values(path, "signals")["P"][0] == pytest.approx(
        10 ** -result.signals["neglog10p"][0], rel=1e-12, abs=0
    )
    assert book["methods"]["B2"].value.startswith("Summary statistics were analysed with finecal")


def test_ids_genes_and_tiny_p_values_stay_text(example, tmp_path):
    ids, genes = ["=1+1", "1:30", "1e5", "https://example.org"], ["SEPT1", "MARCH2", "1-Mar", "007"]
    signals = example[1].signals.with_columns(
        id=pl.Series(ids), nearest_gene=pl.Series(genes), neglog10p=400.5
    )
    replace(example[1], signals=signals).export(tmp_path / "a.xlsx")
    sheet = cells(tmp_path / "a.xlsx", "signals")
    for heading, expected in (
        ("Variant", ids),
        ("Nearest gene", genes),
        ("Chromosome", ["20"] * 4),
    ):
        found = [(c.value, c.data_type, c.number_format, c.hyperlink) for c in sheet[heading]]
        assert found == [(text, "s", "@", None) for text in expected]
    assert sheet["P"][0].value == "3.2e-401"


def test_only_an_untouched_export_is_replaced(example, cli, tmp_path):
    path = tmp_path / "a.xlsx"
    for _ in range(2):
        assert cli("export", example[0], "--out", path).status == 0
    book = openpyxl.load_workbook(path)
    book.properties.lastModifiedBy = "A reader"
    book.save(path)
    for content in (path.read_bytes(), b"notes"):
        path.write_bytes(content)
        assert cli("export", example[0], "--out", path).refused("a.xlsx exists", "--out")
        assert path.read_bytes() == content
    assert cli("export", example[0], "--out", tmp_path / "a.csv").refused(".xlsx")
    assert cli("export", example[0], "--out", path, "--format", "xls").refused("xlsx?")
    assert cli("export", tmp_path, "--out", tmp_path / "b.xlsx").refused("no finished run")


def test_a_table_too_long_for_a_sheet_is_refused(example, tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "_MOST_ROWS", 10)
    with pytest.raises(fc.InputError, match=r"Use variants\.tsv"):
        example[1].export(tmp_path / "a.xlsx")


def test_format_1_and_a_run_with_no_signal_export(locus, tmp_path):
    fc.load(FORMAT_1).export(tmp_path / "old.xlsx")
    assert "Purity" not in "".join(values(tmp_path / "old.xlsx", "signals")).title()
    methods = openpyxl.load_workbook(tmp_path / "old.xlsx")["methods"]["B2"].value
    assert "1,000 simulated repeats" in methods
    assert "Ghosh" in methods
    fc.run(locus.gwas((0.0,))).export(tmp_path / "none.xlsx")
    assert values(tmp_path / "none.xlsx", "signals")["Variant"] == []
