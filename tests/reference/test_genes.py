import gzip

import polars as pl
import pytest

from finecal import InputError
from finecal.reference.genes import read_genes, with_nearest_genes


def features(*rows):
    """Rows of kind, start, end, strand and attributes."""
    return "".join(f"chr1\tx\t{k}\t{a}\t{b}\t.\t{s}\t.\t{text}\n" for k, a, b, s, text in rows)


def genes_of(tmp_path, name, text):
    data = text.encode()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return read_genes(tmp_path / name)


ENSEMBL = "#!genome-build GRCh37.p13\n" + features(
    ("gene", 100, 900, "+", 'gene_id "E1"; gene_name "ABC"; gene_biotype "protein_coding";'),
    ("transcript", 100, 500, "+", 'gene_id "E1"; transcript_id "T1"; gene_name "ABC";'),
)
EXONS = features(
    ("exon", 100, 200, "+", 'gene_id "ABC"; transcript_id "NM_1";'),
    ("CDS", 150, 200, "+", 'gene_id "ABC"; transcript_id "NM_1";'),
    ("exon", 700, 800, "+", 'gene_id "ABC"; transcript_id "NM_1";'),
    ("exon", 750, 900, "+", 'gene_id "ABC"; transcript_id "NM_2";'),
)
GFF = "##gff-version 3\n" + features(
    ("region", 1, 5000, "+", "ID=1;Name=1"),
    ("gene", 100, 900, "+", "ID=g1;Name=ABC;gene_type=protein_coding"),
    ("mRNA", 100, 500, "+", "ID=t1;Parent=g1;Name=ABC-201"),
)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ensembl.gtf.gz", ENSEMBL),
        ("any_name.txt", ENSEMBL),
        ("exons.gtf", EXONS),
        ("plain.gff3", GFF),
        ("sequences.gff3", GFF + "###\n##FASTA\n>1\nACGT\n"),
        ("bare_sequences.gff", GFF + ">1\nACGT\n"),
    ],
)
def test_every_layout_gives_the_same_gene(tmp_path, name, text):
    assert genes_of(tmp_path, name, text).rows() == [("1", 100, 900, "ABC", "+", True)]


def test_copies_of_one_name_stay_apart(tmp_path):
    for kind in ("gene", "exon"):
        rows = [
            (kind, at, at + 90, "+", f'gene_id "Y_RNA"; transcript_id "{at}";') for at in (1, 7000)
        ]
        assert genes_of(tmp_path, "a.gtf", features(*rows))["end"].to_list() == [91, 7090]


def test_escaped_names_are_decoded(tmp_path):
    text = features(("gene", 1, 9, "+", "ID=g;Name=su(Hw)%2C1"))
    assert genes_of(tmp_path, "a.gff3", text)["name"].item() == "su(Hw),1"


def test_an_insertion_in_a_bed_file_touches_both_neighbours(tmp_path):
    text = "track name=x\nchr1\t99\t200\tA\nchr1\t500\t500\tB\n"
    assert genes_of(tmp_path, "a.gtf.bed", text).select("start", "end").rows() == [
        (100, 200),
        (500, 501),
    ]
    with pytest.raises(InputError, match="counts from 0"):
        genes_of(tmp_path, "a.bed", "chr1\t500\t500\tB\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (features(("repeat", 1, 9, "+", "ID=r")), "no rows for genes"),
        (features(("gene", 9, 1, "+", "ID=g")), "ends before it starts"),
        ("chr1\t1\t9\n", "nine columns"),
    ],
)
def test_a_file_without_usable_genes_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        genes_of(tmp_path, "a.gff3", text)


@pytest.mark.parametrize(
    ("chrom", "pos", "expected"),
    [
        ("1", 99, ("A", 1)),
        ("1", 100, ("A", 0)),
        ("1", 290, ("B", 0)),  # inside both, and B is read from 300
        ("1", 1050, ("B", 750)),  # inside a gene that is not protein-coding
        ("2", 70, ("OTHER", 10)),
        ("3", 70, (None, None)),
    ],
)
def test_the_nearest_gene_is_protein_coding_where_there_is_one(chrom, pos, expected):
    rows = [
        ("1", 100, 295, "A", "+", True),
        ("1", 150, 300, "B", "-", True),
        ("1", 1000, 1100, "LINC", "+", False),
        ("2", 50, 60, "OTHER", None, False),
    ]
    genes = pl.DataFrame(rows, read_genes(None).schema, orient="row")
    signals = pl.DataFrame({"chrom": [chrom], "pos": [pos]})
    assert with_nearest_genes(signals, genes).row(0)[2:] == expected


def test_no_signals_and_no_genes_give_empty_columns():
    signals = pl.DataFrame({"chrom": ["1"], "pos": [5]})
    assert with_nearest_genes(signals, read_genes(None)).row(0)[2:] == (None, None)
    assert with_nearest_genes(signals.clear(), read_genes(None)).shape == (0, 4)
