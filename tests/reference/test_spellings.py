"""The ways in which panels and genes name chromosomes, list variants and name people."""

import numpy as np
import polars as pl
import pytest

import finecal as fc
from finecal.regions import Region
from tests import builders as b


def on(rows, chrom):
    return rows.with_columns(chrom=pl.lit(chrom), id=pl.col("id") + chrom)


@pytest.mark.parametrize("stated", [None, "other"])
@pytest.mark.parametrize("kind", ["bed", "vcf", "pattern"])
def test_23_is_not_x_in_another_species(locus, tmp_path, kind, stated):
    """Were the panel's 23 read as X, that locus would have no LD, and X would have two."""
    rng, names = np.random.default_rng(0), ["23", "X", "29"]
    variants = pl.concat(on(locus.variants, chrom) for chrom in names)
    genotypes = np.vstack([locus.genotypes[:, rng.permutation(300)] for _ in names])
    if kind == "pattern":
        for chrom in names:
            b.write_bed(tmp_path / f"c{chrom}", on(locus.variants, chrom), locus.genotypes)
        panel = tmp_path / "c{chrom}"
    else:
        panel = getattr(b, f"write_{kind}")(tmp_path / "p.vcf", variants, genotypes)
    (tmp_path / "genes.bed").write_text("".join(f"chr{c}\t0\t9000000\tgene{c}\n" for c in names))
    regions = [f"{chrom}:1-9000000" for chrom in names[:2]]
    gwas = pl.concat(on(locus.gwas(), chrom) for chrom in names)
    result = fc.run(gwas, ld=panel, genes=tmp_path / "genes.bed", region=regions, species=stated)
    assert result.signals.select("chrom", "nearest_gene", "mass_without_ld").rows() == [
        ("23", "gene23", 0), ("X", "geneX", 0)
    ]  # fmt: skip
    assert result.variants["tested"].all()
    haplotypes = fc.read_haplotypes(panel, region=regions[0])
    assert haplotypes.variants["id"].equals(on(locus.variants, "23")["id"])


@pytest.mark.parametrize(("code", "name"), [("23", "X"), ("25", "X"), ("XY", "X"), ("26", "MT")])
def test_plinks_numbers_are_human_chromosomes(locus, tmp_path, code, name):
    path = b.write_bed(tmp_path / "p", on(locus.variants, code), locus.genotypes)
    assert b.prepared_panel(path, name).match(on(locus.variants, name)).found.all()
    assert len(fc.read_haplotypes(path, region=f"{name}:1-9000000").variants) == 400


def test_the_ends_of_x_may_have_a_file_of_their_own(locus, tmp_path):
    b.write_bed(tmp_path / "chrX", on(locus.variants[100:], "X"), locus.genotypes[100:])
    b.write_bed(tmp_path / "chrXY", on(locus.variants[:100], "XY"), locus.genotypes[:100, :200])
    panel = b.prepared_panel(tmp_path / "chr{chrom}", "X")
    for rows, people in ((locus.variants[:100], 200), (locus.variants[100:], 300)):
        found = panel.match(on(rows, "X"))
        assert (found.found.all(), found.ld.samples) == (True, people)


@pytest.mark.parametrize("beside", ["link", "target", "neither"])
def test_a_symbolic_link_to_a_vcf_finds_its_index(locus, tmp_path, beside):
    (tmp_path / "target.vcf.gz").write_bytes(b.PANEL.read_bytes())
    (tmp_path / "link.vcf.gz").symlink_to("target.vcf.gz")
    (tmp_path / f"{beside}.vcf.gz.tbi").write_bytes((b.EXAMPLE / "panel.vcf.gz.tbi").read_bytes())
    found = b.prepared_panel(tmp_path / "link.vcf.gz").match(locus.variants)
    assert np.allclose(found.ld.matrix(), np.corrcoef(locus.genotypes), atol=1e-5)


@pytest.mark.parametrize("centimorgans", [[pl.lit(0)], []])
def test_a_pvar_may_have_no_header(locus, tmp_path, centimorgans):
    path = b.write_pgen(tmp_path / "p", locus.variants, locus.genotypes)
    columns = ["chrom", "id", *centimorgans, "pos", "effect_allele", "other_allele"]
    locus.variants.select(columns).write_csv(
        tmp_path / "p.pvar", separator="\t", include_header=False
    )
    variants, _ = b.prepared_panel(path).read(Region("20", 1, 10**9))
    assert variants.drop("eaf").equals(locus.variants)
    assert np.allclose(variants["eaf"], locus.genotypes.mean(axis=1) / 2)


def test_the_files_that_other_programs_wrote(data):
    folder = data / "cases/panels"
    for gwas, panel in (("gx.tsv", "par.bed"), ("g.tsv", "nohead.pgen")):
        signals = fc.run(folder / gwas, ld=folder / panel).signals
        assert signals["id"].sort().to_list() == ["rs31", "rs91"]
        assert not any(signals["flags"])
    result = fc.run(folder / "multi.Y.glm.linear", ld=folder / "multi.pgen")
    assert result.signals.select("pos", "mass_without_ld").row(0) == (1500, 0)
    assert 1500 not in result.excluded["pos"]
    for genes in ("exons_only.gtf", "fasta.gff3", "refseq.gff3", "zero_length.bed"):
        signals = fc.run(folder / "g.tsv", genes=folder / genes).signals
        assert signals["nearest_gene"][0] in ("ABC", "A", "insertion")


@pytest.mark.parametrize(("header", "row"), [("#iid\tsex", "{}\t1"), ('"SEX" "IID"', '"1" "{}"')])
def test_a_psam_is_read_by_its_header(locus, tmp_path, header, row):
    path = b.write_pgen(tmp_path / "p", locus.variants, locus.genotypes)
    names = b.sample_names(locus.genotypes)
    (tmp_path / "p.psam").write_text("\n".join([header, *map(row.format, names)]))
    assert fc.read_haplotypes(path).samples == names
