import gzip

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from finecal.errors import InputError
from finecal.io.tables import check_output, read_tsv, write_table
from finecal.reference.bed import read_bed
from finecal.regions import Region, RegionSet, chromosome


def test_formulas_are_written_as_text_and_read_back(tmp_path):
    risky = ["=1+1", "@SUM(A1)", "+cmd|x", "-2+3", " =1", "'=1", "-\n=1"]
    frame = pl.DataFrame({"id": [*risky, "rs1", "+-?", None]})
    write_table([frame], tmp_path / "t.tsv")
    written = pl.read_csv(tmp_path / "t.tsv", separator="\t")["id"].to_list()
    assert written == [*(f"'{text}" for text in risky), "rs1", "+-?", "NA"]
    assert_frame_equal(read_tsv(tmp_path / "t.tsv", frame.schema), frame)


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("chr1", "1"),
        ("01", "1"),
        ("1.0", "1"),
        ("23", "X"),
        ("CHRx", "X"),
        ("chrM", "MT"),
        ("2L", "2L"),
        ("0", None),
    ],
)
def test_chromosome_names(written, name):
    assert chromosome(written) == name


def test_regions_as_people_type_them():
    assert Region.parse("chr6: 1,000 – 2,000") == Region("6", 1000, 2000)


def test_bed_counts_from_zero_and_leaves_the_end_out(tmp_path):
    (tmp_path / "a.bed").write_text("track name=x\n#chrom start end\nchr1\t99\t101\r\n")
    variants = pl.DataFrame({"chrom": ["1"] * 4 + ["2"], "pos": [99, 100, 101, 102, 100]})
    held = RegionSet(read_bed(tmp_path / "a.bed")).holds(variants)
    assert held.tolist() == [False, True, True, False, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("chr1\tNA\t50\nchr1\t99\t101\n", "empty or incomplete"),
        ("chrom,start,end\nchr1,1O,50\nchr1,99,101\n", "'1O', which is not a number"),
        ("name\tchr\tstart\tend\nAPOE\t19\t99\t101\n", "first three columns"),
        ("chrom\tstrand\texons\nchr19\t+\t10,20,30,\n", "not BED"),
    ],
)
def test_a_faulty_bed_is_refused_even_in_its_first_row(tmp_path, text, message):
    (tmp_path / "a.bed").write_text(text)
    with pytest.raises(InputError, match=message):
        read_bed(tmp_path / "a.bed")


def test_an_empty_archive_is_not_taken_for_an_earlier_table(tmp_path):
    (tmp_path / "out.tsv.gz").write_bytes(gzip.compress(b""))
    with pytest.raises(InputError, match="not this command's own output"):
        check_output(tmp_path / "out.tsv.gz", ["chrom"], [])
