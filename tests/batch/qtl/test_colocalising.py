"""A folder of molecular QTLs, as one side of a comparison and as log Bayes factors."""

import numpy as np
import polars as pl

import finecal as fc


def test_a_disease_shares_its_cause_with_one_gene(genes, whole, tmp_path):
    study, n = genes.study, 50_000
    ld, rng = fc.LD.from_genotypes(study.genotypes), np.random.default_rng(1)
    cause = list(study.ids).index(genes.causes["g10"])
    z = -10 * ld.correlations(cause) + ld.factor @ rng.standard_normal(ld.factor.shape[1])
    se = 1 / (study.genotypes.std(axis=1) * n**0.5)
    gwas = study.variants.with_columns(beta=z * se, se=se, n=n)
    pairs = fc.colocalise(
        gwas, genes.folder / "out", ld=genes.options["ld"], out=tmp_path / "pairs.tsv"
    )
    shared = pairs.filter(pl.col("h4") > 0.8)
    assert shared.select("trait_2", "same_direction").rows() == [("g10", False)]
    assert set(pairs["trait_2"]) == {"g10"}  # No other reported gene's window reaches the cause.
    assert "lowers</b> g10" in (tmp_path / "pairs.html").read_text()


def test_each_reported_gene_is_exported(whole, tmp_path):
    whole.export(tmp_path / "lbf.tsv", format="lbf")
    written = pl.read_csv(tmp_path / "lbf.tsv", separator="\t")
    assert set(written["molecular_trait_id"]) == set(whole.traits.filter("reported")["trait"])
    assert len(written) == whole.evidence.n_unique(["trait", "pos"])
