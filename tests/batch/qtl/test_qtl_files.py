"""The same study as each program writes it, and files that cannot serve."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import finecal as fc
from finecal.errors import Notes
from finecal.options.panel import PanelOptions
from finecal.reference.covariates import Adjusted, read_covariates
from finecal.reference.opening import open_source
from finecal.regions import Region, RegionSet
from finecal.sumstats.traits import degrees_of_freedom

SITE = pl.col("variant_id").str.split("_").list
FOUND = ["trait", "pos", "effect_allele", "beta", "z", "pip", "adjusted_size", "beta_corrected"]


def assert_alike(result, other):
    assert_frame_equal(result.signals[FOUND], other.signals[FOUND], rel_tol=0.02)


def test_the_eqtl_catalogue_is_sorted_by_position_and_repeats_rows(genes, tmp_path):
    rows = genes.first(4).drop("start_distance")
    catalogue = rows.select(
        molecular_trait_id="phenotype_id", chromosome=20, position=SITE.get(1).cast(int),
        ref=SITE.get(2), alt=SITE.get(3), variant="variant_id", pvalue="pval_nominal", beta="slope",
        se="slope_se", ac=(pl.col("af") * 600).round(), an=600, rsid="rs" + SITE.get(1),
    )  # fmt: skip
    again = catalogue.gather_every(7).with_columns(pl.col("rsid") + "0")
    pl.concat([catalogue, again]).sort("position").write_csv(tmp_path / "all.tsv", separator="\t")
    result = fc.run_qtl(tmp_path / "all.tsv", **genes.options)
    assert_alike(result, fc.run_qtl(rows, **genes.options))
    assert result.traits["variants"].sum() == len(rows)
    assert result.record["qtl"]["distance"] == []


def test_gtex_gives_the_minor_frequency(genes, few):
    gtex = genes.first(4).select(
        "pval_nominal", "slope", "slope_se", pl.col("variant_id") + "_b37",
        gene_id="phenotype_id", tss_distance="start_distance",
        maf=pl.min_horizontal("af", 1 - pl.col("af")),
    )  # fmt: skip
    assert_alike(fc.run_qtl(gtex, **genes.options), few)


def test_rows_in_any_order_and_in_many_pieces(genes, few, monkeypatch):
    monkeypatch.setattr("finecal.sumstats.sources.ROWS_PER_PART", 300)
    shuffled = genes.first(4).sample(fraction=1, shuffle=True, seed=0)
    assert_frame_equal(fc.run_qtl(shuffled, **genes.options).variants, few.variants)


@pytest.fixture
def named(genes, tmp_path):
    """The panel, with IDs that say nothing of position or alleles."""
    genes.study.write_panel(tmp_path / "named")
    bim = pl.read_csv(tmp_path / "named.bim", separator="\t", has_header=False)
    bim = bim.with_columns(("rs" + pl.nth(3).cast(pl.String)).alias(bim.columns[1]))
    bim.write_csv(tmp_path / "named.bim", separator="\t", include_header=False)
    return tmp_path / "named.bed"


def test_tensorqtl_with_rsids_takes_sites_and_alleles_from_the_panel(genes, few, named):
    rows = genes.first(4).with_columns(variant_id="rs" + SITE.get(1))
    assert_alike(fc.run_qtl(rows, **genes.options | {"ld": named}), few)
    with pytest.raises(fc.InputError, match="no chromosome and position"):
        fc.run_qtl(rows, **genes.options)
    other_allele = rows.with_columns(af=1 - pl.col("af"), slope=-pl.col("slope"))
    with pytest.raises(fc.InputError, match="fits the other allele"):
        fc.run_qtl(other_allele, **genes.options | {"ld": named})


@pytest.mark.parametrize("errors", [["slope_se"], []])
def test_qtltools_has_no_header_and_no_alleles(genes, named, errors, tmp_path):
    study = genes.study
    design = np.vstack([study.covariates, np.ones(300)]).T
    left = study.expression - (design @ np.linalg.lstsq(design, study.expression.T)[0]).T
    plain = replace(study, genes=study.genes[:4], expression=left, covariates=np.empty((0, 300)))
    rows, pos = pl.concat(plain.nominal()), SITE.get(1).cast(int)
    start, chrom = pos - pl.col("start_distance"), pl.lit("chr20")
    columns = ["phenotype_id", chrom, start, start, pl.lit("-"), pl.lit(99), "start_distance"]
    columns += ["rs" + SITE.get(1), chrom, pos, pos, "pval_nominal", pl.lit(0.1), "slope", *errors]
    table = rows.select(**{str(n): column for n, column in enumerate([*columns, pl.lit(0)])})
    table.write_csv(tmp_path / "nominal.txt", separator=" ", include_header=False)
    result = fc.run_qtl(tmp_path / "nominal.txt", **genes.options | {"ld": named})
    assert_alike(result, fc.run_qtl(rows, ld=genes.options["ld"], in_sample=True))
    assert result.record["panels"][0]["covariates"] == 0


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows: rows.filter(pl.col("pval_nominal") < 0.01), "only the pairs with small"),
        (lambda rows: rows.drop("phenotype_id"), "which trait"),
        (lambda rows: rows.with_columns(phenotype_id=pl.lit("one")), "more than once"),
        (lambda rows: rows.with_columns(pl.col("phenotype_id").replace("g01", None)), "is empty"),
        (lambda rows: rows.with_columns(pl.col("variant_id").str.replace("20_15", "21_15")), "cis"),
        (lambda rows: rows.clear(), "no rows"),
    ],
)
def test_a_file_that_cannot_serve_is_refused(genes, change, words, tmp_path):
    with pytest.raises(fc.InputError, match=words):
        fc.run_qtl(change(genes.rows), out=tmp_path / "out", **genes.options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("freedom", [20, 300, 5000])
def test_degrees_of_freedom_are_found_from_p_and_t(freedom):
    t = np.linspace(0.1, 9, 50)
    rows = pl.DataFrame({"beta": t, "se": 1.0, "neglog10p": -np.log10(2 * stats.t.sf(t, freedom))})
    assert degrees_of_freedom(rows) == pytest.approx(freedom, rel=1e-3)
    normal = rows.with_columns(neglog10p=-np.log10(2 * stats.norm.sf(t)))
    assert degrees_of_freedom(normal) is None


def test_covariates_that_were_not_given_or_not_used_are_noticed(genes, tmp_path):
    rows, ld = genes.first(1), genes.options["ld"]
    assert "about 40 covariates" in fc.run_qtl(rows, ld=ld, in_sample=True).record["notes"][0]
    lines = genes.options["covariates"].read_text().splitlines()
    (tmp_path / "some.tsv").write_text("\n".join(lines[:11]))
    notes = fc.run_qtl(rows, ld=ld, covariates=tmp_path / "some.tsv").record["notes"]
    assert "258 degrees of freedom" in notes[0]


def written(layout, people, age, sex):
    if layout == "plink":
        rows = [("#FID", "IID", "age", "sex"), *zip("0" * 999, people, age, sex, strict=False)]
    else:
        rows = [("ID", *people), ("age", *age), ("sex", *sex)]
    text = "".join((";" if layout == "excel" else " ").join(map(str, row)) + "\n" for row in rows)
    if layout == "excel":
        return "Covariates\n\n" + text.replace(".", ",")
    return text.removeprefix("ID ") if layout == "R" else text


@pytest.mark.parametrize("layout", ["mapper", "plink", "R", "excel"])
def test_ld_is_the_partial_correlation_in_the_people_with_covariates(genes, layout, tmp_path):
    study, rng = genes.study, np.random.default_rng(2)
    chosen, sex = rng.permutation(300)[:200], rng.choice(["m", "f"], 200)
    genotypes = study.genotypes[:30, chosen].astype(float)
    age = (genotypes[0] + rng.standard_normal(200)).round(3)
    (tmp_path / "c.txt").write_text(written(layout, [study.people[p] for p in chosen], age, sex))
    region = Region("20", 1, study.variants["pos"][29])
    source = open_source(PanelOptions(ld=str(genes.options["ld"])), Notes())
    source = Adjusted(source, read_covariates(tmp_path / "c.txt", study.people))
    variants, ld = source.prepared(RegionSet([region])).read(region)
    design = np.c_[age, sex == "m", np.ones(200)]
    left = genotypes.T - design @ np.linalg.lstsq(design, genotypes.T)[0]
    assert ld.matrix() == pytest.approx(np.corrcoef(left.T), abs=1e-4)
    assert variants["eaf"].to_list() == pytest.approx(genotypes.mean(axis=1) / 2)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ID p0 p1 p2 p3 p4 x9\nage 1 2 3 4 5 6", "lacks 1 sample"),
        ("ID p0 p1 p2 p3 p4 p5\nage 1 2 NA 4 5 6", "age has missing"),
        ("ID p0 p1 p2 p3 p4 p5\nage 1 2 old 4 5 6", "not a number"),
        ("IID age\np0 1\np1 2\np2 2\np3 1\np1 5", "more than once"),
        ("ID p0 p1 p2 p3\nage 1 2 3 5", "leave nothing"),
        ("ID p0 p1 p2 p3 p4 p5\n", "no covariates"),
    ],
)
def test_bad_covariates_are_refused(genes, text, words, tmp_path):
    (tmp_path / "c.txt").write_text(text)
    with pytest.raises(fc.InputError, match=words):
        read_covariates(tmp_path / "c.txt", genes.study.people)
