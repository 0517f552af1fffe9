"""A folder of molecular QTLs is an ordinary one, with a trait in each row and a table of traits."""

import polars as pl
import pytest

import finecal as fc


@pytest.fixture
def folder(example, tmp_path):
    result = example[1]
    names = ("signals", "variants", "shortlist", "excluded", "evidence")
    tables = {name: getattr(result, name).with_columns(trait=pl.lit("=g")) for name in names}
    tables["traits"] = pl.DataFrame({"trait": ["=g", "NA1"], "reported": [True, False]})
    fc.Result.of(tables, result.record | {"qtl": {}}).write(tmp_path, report=False)
    return tmp_path


def test_every_table_names_its_trait(folder, example):
    loaded = fc.load(folder)
    assert loaded.is_qtl
    assert loaded.traits.select("trait", "reported").rows() == [("=g", True), ("NA1", False)]
    for name in ("signals", "variants", "shortlist", "evidence"):
        table = getattr(loaded, name)
        assert table.columns[0] == "trait"
        assert set(table["trait"]) <= {"=g"}
        assert table.drop("trait").equals(getattr(example[1], name))


def test_an_ordinary_folder_has_no_traits(example):
    assert not (example[0] / "traits.tsv").exists()
    assert fc.load(example[0]).traits.is_empty()
    assert not example[1].is_qtl


def test_damaged_evidence_is_refused(folder):
    (folder / "evidence.parquet").write_bytes(b"PAR1")
    with pytest.raises(fc.InputError, match="damaged"):
        fc.load(folder)
