import gzip
import subprocess
import sys
from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy.stats import norm
from xopen import xopen

import finecal as fc
from finecal.errors import Notes
from finecal.io import files
from finecal.options.reading import ReadOptions
from finecal.sumstats.formats import NAMES
from finecal.sumstats.packing import Packing
from finecal.sumstats.reader import read
from tests.builders import bgzip

CLEAN = """\
CHR\tPOS\tSNP\tA1\tA2\tEAF\tBETA\tSE\tN
1\t100000\trs1\tA\tG\t0.25\t-1.125\t0.5\t12000
1\t2345678\trs2\tAT\tA\tNA\t0.75\t0.125\t12500
X\t3000\trs3\tT\tC\t0.5\t0.01\t0.02\t900
"""
HEADER, *BODY = CLEAN.splitlines()


def lines(rows, end="\n"):
    return end.join(rows) + end


def each_cell(change, separator="\t"):
    return lines(separator.join(map(change, line.split("\t"))) for line in CLEAN.splitlines())


SAVED = {
    "commas": CLEAN.replace("\t", ","),
    "commas and spaces": CLEAN.replace("\t", ", "),
    "decimal commas": CLEAN.replace("\t", ";").replace(".", ",").replace("12000", "12.000").replace("2345678", "2.345.678"),
    "quoted decimal commas": each_cell(lambda cell: f'"{cell.replace(".", ",")}"', ","),
    "thousands": CLEAN.replace("12500", "12,500").replace("2345678", "2,345,678"),
    "spaces": CLEAN.replace("\t", " "),
    "padded": each_cell(lambda cell: cell.rjust(9), " ").replace("\n", " \n"),
    "tabs only in the header": lines([HEADER, *(row.replace("\t", " ") for row in BODY)]),
    "no-break spaces": CLEAN.replace("\t", "\xa0"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.rstrip(),
    "quotes": each_cell('"{}"'.format),
    "comments": lines(["## made by x", "# SNP, BETA and SE", HEADER, BODY[0], "#" + BODY[0], *BODY[1:], "# done"]),
    "title": lines(["Table 2: SNP results by chr, with p and beta", "", HEADER, *BODY]),
    "empty rows": lines(["", "\t" * 8, HEADER, "", BODY[0], "\t" * 8, " ", *BODY[1:], ""]),
    "lower case": CLEAN.lower(),
    "R's row names": lines([HEADER, *(f'"{n}"\t{row}' for n, row in enumerate(BODY, 1))]),
    "R's write.csv": lines(['""\t' + HEADER, *(f"{n}\t{row}" for n, row in enumerate(BODY))]).replace("\t", ","),
    "trailing separators": lines([HEADER, *(row + "\t" for row in BODY)]),
    "header again": lines([HEADER, BODY[0], HEADER, *BODY[1:]]),
    "a note over two lines": lines([HEADER + "\tnote", BODY[0] + '\t"a\nb\tc"', *(row + "\t" for row in BODY[1:])]),
    "a stray quote": lines([HEADER + "\tnote", "", *(row + '\t5" away' for row in BODY)]),
    "chromosomes": CLEAN.replace("\n1\t1", "\nchr1\t1").replace("\n1\t2", "\n01\t2").replace("X", "23"),
    "number spellings": CLEAN.replace("100000", "1e+05").replace("-1.125", "−1.125").replace("0.25", "25%").replace("0.02", "2D-2"),
    **{f"missing as {text!r}": CLEAN.replace("NA", text) for text in (".", "#NA", "-nan", "", "n/a")},
}  # fmt: skip


@pytest.fixture
def table(tmp_path):
    def write_and_read(text, **options):
        (tmp_path / "gwas").write_bytes(text.encode() if isinstance(text, str) else text)
        return fc.read_sumstats(tmp_path / "gwas", **options)

    return write_and_read


def test_the_clean_file(table):
    assert table(CLEAN).row(0) == (
        "1",
        100_000,
        "rs1",
        "A",
        "G",
        0.25,
        -1.125,
        0.5,
        -2.25,
        pytest.approx(1.61174),
        12_000,
        None,
    )


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(table, way):
    assert_frame_equal(table(SAVED[way]), table(CLEAN))


def many_rows(count=3000):
    z = np.random.default_rng(0).normal(0, 1.5, count)
    return pl.DataFrame(
        {
            "chr": 1,
            "pos": range(1, count + 1),
            "ea": "A",
            "oa": "G",
            "beta": z / 50,
            "se": 0.02,
            "p": 2 * norm.sf(abs(z)),
        }
    )


def compressed(text, kind, tmp_path):
    if kind == "bgzip":
        return b"".join(bgzip(text.encode()))
    with xopen(tmp_path / f"x.{kind}", "w", threads=0) as file:
        file.write(text)
    return (tmp_path / f"x.{kind}").read_bytes()


@pytest.mark.parametrize("kind", ["gz", "bgzip", "zst", "bz2", "xz"])
def test_compressed_files_are_whole_or_refused(table, tmp_path, kind):
    text = many_rows().write_csv()
    data = compressed(text, kind, tmp_path)
    assert_frame_equal(table(data), table(text))
    for cut in (20, len(data) // 2, len(data) - 3):
        with pytest.raises(fc.InputError, match="truncated"):
            table(data[:cut])


def test_bgzip_cut_between_blocks_and_between_rows_is_refused(table):
    with pytest.raises(fc.InputError, match="truncated"):
        table(bgzip(CLEAN.encode())[0])


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_chunks_and_spilling_change_nothing(table, tmp_path, monkeypatch, end):
    rows = many_rows()
    text = pl.concat([rows, rows[5:7]]).write_csv(line_terminator=end)
    expected = table(text)
    monkeypatch.setattr(files, "_CHUNK", 5000)
    reading = read(tmp_path / "gwas", ReadOptions(), Notes(), rows_in_memory=500, threads=3)
    assert_frame_equal(reading.store.frame(), expected)
    assert reading.record()["rows_left_out"] == {"repeated variant": 2}


def test_packed_rows_come_back_as_they_were():
    rows = fc.read_sumstats(many_rows()).with_columns(
        n=5000.0,
        info=pl.when(pl.int_range(pl.len()) == 9).then(0.5).otherwise(1.0),
        effect_allele=pl.when(pl.int_range(pl.len()) % 3 > 0).then(pl.lit("ACGTACGTACGTACGTA")),
    )
    for own in (rows, rows.head(1)):
        packing, packed = Packing.of(own)
        assert "n" not in packed
        assert_frame_equal(packing.undone(packed), own)


def test_repeats_are_found_by_id_where_the_chromosome_is_missing(table):
    rows = "chr pos snp ea nea z\n1 5 rs1 A G 2\nNA 9 rs2 A G 3\nNA 9 rs2 A G 3\nNA 9 rs3 A G 1\n"
    assert table(rows)["id"].to_list() == ["rs1", "rs2", "rs3"]


def test_a_pipe(tmp_path):
    command = [sys.executable, "-m", "finecal", "convert", "-", "--out", "-"]
    done = subprocess.run(
        command, input=gzip.compress(CLEAN.encode()), capture_output=True, check=True
    )
    assert pl.read_csv(done.stdout, separator="\t")["id"].to_list() == ["rs1", "rs2", "rs3"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        (HEADER + "\n", "header, but no rows"),
        (lines(BODY), "no header row"),
        (lines([HEADER, BODY[0], BODY[1][:-6], BODY[2]]), "line 3 has 8 fields"),
        (lines([HEADER, BODY[0] + "\t7", BODY[1][:-6], BODY[2], BODY[2]]), "line 2 has 10 fields"),
        (CLEAN[:-12], "cut short"),
        (bytes(range(256)) * 9, "not UTF-8 text"),
        (CLEAN.encode("utf-16"), "UTF-16"),
        (b"PK\x03\x04 and more", "zip archive"),
        (b"PAR1 and more", "Parquet file is damaged"),
        (CLEAN.replace("0.75", "high"), "BETA holds 'high'"),
        (CLEAN.replace("2345678", "2.345"), "whole base pairs"),
        (CLEAN.replace("\tSE\t", "\tX\t"), "no standard error or p-value"),
        (CLEAN.replace("EAF", "BETA"), '{"beta": "BETA"}'),
        (CLEAN.replace("A1\tA2", "Allele1\tAllele2"), '{"effect_allele": "Allele1"}'),
        (CLEAN.replace("0.25", "25").replace("\t0.5\t0.01", "\t50\t0.01"), "percentages"),
        ("chr pos z\n" + "1 4.54E+07 2\n" * 9, "rounded"),
        ("snp beta_EUR se_EUR beta_AFR se_AFR\nrs1 1 1 2 2\n", "`select`, from EUR, AFR"),
        ("snp trait z\nrs1 LDL 1\nrs2 HDL 2\n", "`select`, from LDL, HDL"),
        ("snp z\n" + "".join(f"rs{i % 20} {i}\n" for i in range(40)), "several traits"),
        ("x" * 3_000_000, "longer than the limit"),
        ("snp z " + "x " * 20_000 + "\n", "limit is 10,000"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_input_gets_one_message_that_names_the_cause(table, text, message):
    with pytest.raises(fc.InputError, match=message):
        table(text)


def test_which_allele_is_the_effects_does_not_matter_without_signs(table):
    assert table("snp allele1 allele2 p\nrs1 A G 0.01\n")["z"].to_list() == [None]


def test_select_and_column(table):
    text = "snp beta_EUR se_EUR beta_AFR se_AFR\nrs1 1 1 6 2\n"
    assert table(text, select="afr")["z"].item() == 3
    assert table(text, columns={"beta": "BETA_afr"})["z"].item() == 3
    with pytest.raises(fc.InputError, match=r"no column b\. The columns are snp"):
        table(text, columns={"beta": "b"})


@pytest.mark.parametrize(
    ("beta", "se", "p", "z"),
    [
        ("1.05265", "0.186399", "3.51348e-07", 5.09359),  # p is from a better test
        ("0.02", "0.002", "1.2345e-19", norm.isf(1.2345e-19 / 2)),  # beta and se are rounded
        ("0.551583", "0.0528906", "1.8E-25", 0.551583 / 0.0528906),  # p is rounded
        ("0.1234", "0.0345", "0.000", 0.1234 / 0.0345),
        ("-2", "0.01", "0", -200),
        ("0.5", "0.01", "2.2e-16", 50),
        ("0.5", "0.01", "<1e-50", 50),
        ("0.5", "0.01", "4.94e-324", 50),
        ("-1", "NA", "1e-400", -42.8264),
    ],
)
def test_z_is_the_tests_own(table, beta, se, p, z):
    (row,) = table(f"beta se p\n{beta} {se} {p}\n").rows(named=True)
    assert row["z"] == pytest.approx(z, rel=2e-6)
    assert row["neglog10p"] == pytest.approx(
        -(norm.logsf(abs(z)) + np.log(2)) / np.log(10), rel=1e-3
    )


def test_every_row_is_used_or_counted(tmp_path, caplog):
    rows = [
        "1 1 . A G 1 1 NA 1 0.3", "1 2 . A G 1 1 NA 1 0.3", "1 3 rs3 A G 1 0 NA 1 0.3",
        "1 4 rs4 A G NA NA 1.5 1 0.3", "1 5 rs5 A G NA NA NA 1 0.3", "1 6 rs6 A G 1 1 NA 0.1 0.3",
        "1 7 rs7 A G 1 1 NA 1 0.999", "1 8 rs8 A G 2 1 NA 1 0.3", "1 8 rs8 G A -2 1 NA 1 0.7",
        "1 9 rs9 A G 2 1 NA 1 0.3", "1 9 rs9 A G -2 1 NA 1 0.3", "1 10 rs10 A AT 2 1 NA 1 0.3",
        "1 10 rs10 AT A 5 1 NA 1 0.3", "1 11 rs11 A G 2.1 1 NA 1 0.3", "1 11 rs11 A G 2 1 NA 1 0.3",
    ]  # fmt: skip
    (tmp_path / "g").write_text(lines(["chr pos snp a1 a2 beta se p info eaf", *rows]))
    reading = read(tmp_path / "g", ReadOptions(min_info=0.5, min_maf=0.01), Notes())
    assert reading.store.frame().select("pos", "z").rows() == [
        (1, 1),
        (2, 1),
        (8, 2),
        (10, 2),
        (10, 5),
        (11, 2),
    ]
    assert reading.left_out == {
        "se is zero or negative": 1, "p outside 0 to 1": 1, "no statistic": 1, "below `min_info`": 1,
        "below `min_maf`": 1, "repeated variant": 2, "conflicting repeats": 2,
    }  # fmt: skip
    assert "rs9" in caplog.text
    assert "rs11" in caplog.text


def test_a_file_of_many_conflicting_repeats_can_be_read_without_them(table):
    text = "snp z\nrs99 1\n" + "".join(f"rs{i % 20} {i - 20}\n" for i in range(40))
    with pytest.raises(fc.InputError, match='trust="repeats"'):
        table(text)
    assert table(text, trust="repeats")["id"].to_list() == ["rs99"]


def test_a_filter_with_no_column_is_refused(table):
    with pytest.raises(fc.InputError, match="`min_info`"):
        table(CLEAN, min_info=0.8)


NAME = st.sampled_from(sorted({name for names in NAMES.values() for name in names})) | st.text(
    max_size=4
)
CELL = st.sampled_from(
    ["1", "-2.5", "0", "1e-400", "1e400", "NA", "", "A", "X", "1:5:A:G", '"', "#", "<", "1,5"]
)


@given(st.data())
@pytest.mark.parametrize("separator", "\t ,")
def test_any_header_and_cells_give_a_table_or_a_message(tmp_path, separator, data):
    header = [
        *data.draw(st.sampled_from([["z"], ["beta", "se"], ["p"], []])),
        *data.draw(st.lists(NAME, max_size=7)),
    ]
    rows = data.draw(
        st.lists(st.lists(CELL, min_size=len(header), max_size=len(header)), max_size=4)
    )
    (tmp_path / "g").write_text(lines(separator.join(row) for row in [header, *rows]))
    with suppress(fc.InputError):
        assert np.isfinite(fc.read_sumstats(tmp_path / "g")["neglog10p"].to_numpy()).all()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap.")
def test_an_endless_line_is_refused_under_a_memory_cap(tmp_path):
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(b"x" * 2**24) * 400)
    command = f"ulimit -v 2000000; exec {sys.executable} -m finecal run bomb.gz --out o"
    done = subprocess.run(["bash", "-c", command], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert "longer than the limit" in done.stderr


def test_the_canonical_table_reads_back_whole():
    table = fc.read_sumstats(
        {"SNP": ["rs1", "rs2"], "P": [1e-9, 0.5], "MAF": [0.1, 0.3]}, cases=900, controls=2000
    )
    assert table["maf"].to_list() == [0.1, 0.3]
    assert_frame_equal(fc.read_sumstats(table), table)


def test_a_long_file_that_stops_mid_line_is_named(tmp_path, caplog):
    text = "SNP\tP\n" + "".join(f"rs{n}\t1e-15\n" for n in range(2000))
    for content, warned in ((text, False), (text[:-2], True)):
        (tmp_path / "g").write_text(content)
        fc.read_sumstats(tmp_path / "g")
        assert ("cut short" in caplog.text) == warned
