"""Many traits from one file: what is found, and how the work is shared out and resumed."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from distributed import LocalCluster
from polars.testing import assert_frame_equal

import finecal as fc
from finecal.batch.qtl import fitting, shelf
from finecal.reference.covariates import Adjusted
from finecal.results.folder import WORK

TABLES = ("traits", "signals", "variants", "shortlist", "evidence")


def assert_same(result, other):
    for name in TABLES:
        assert_frame_equal(getattr(result, name), getattr(other, name))


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(shelf, "ROWS_PER_BLOCK", 1)


def test_the_genes_with_a_cause_are_found_and_their_sets_hold_it(genes, whole):
    traits = whole.traits
    assert traits["trait"].to_list() == genes.study.genes["trait"].to_list()
    assert traits["probability"][::2].min() > 0.99
    assert traits["probability"][1::2].median() < 0.5
    assert traits["reported"].to_list() == (traits["q_value"] <= 0.05).to_list()
    assert (1 - traits.filter("reported")["probability"]).mean() <= 0.05
    members = set(whole.variants.filter("in_adjusted").select("trait", "id").rows())
    assert len(members & set(genes.causes.items())) >= len(genes.causes) - 1
    assert whole.record["panels"][0]["in_sample"]
    assert whole.record["notes"] == []


def test_every_table_agrees_on_each_signals_trait(whole):
    signals = whole.signals.select("trait", "signal")
    assert signals["signal"].to_list() == list(range(1, len(signals) + 1))
    for table in (whole.variants, whole.evidence, whole.shortlist.drop_nulls("signal")):
        assert set(table.select("trait", "signal").rows()) == set(signals.rows())
    counts = dict(signals["trait"].value_counts().rows())
    assert dict(whole.traits.filter("reported").select("trait", "signals").rows()) == counts
    firsts = whole.shortlist.unique("trait", keep="first")
    assert firsts["expected_causal"].to_list() == firsts["pip"].to_list()


def test_causes_at_the_genes_starts_teach_the_prior(whole):
    near, *_, far = whole.record["qtl"]["distance"]
    assert near["fold"] > 5 * far["fold"]
    assert whole.record["estimates"]["prior"]["learned"]


def test_joint_effects_are_those_of_a_regression_with_the_covariates(genes):
    study, gene = genes.study, 0
    near = study.cis(gene)
    pair = near[[10, -10]]
    noise = np.random.default_rng(1).standard_normal(study.expression.shape)
    y = [2.0, -1.5] @ study.genotypes[pair] + study.covariates.sum(axis=0) + noise
    rows = next(replace(study, expression=y).nominal())
    signals = fc.run_qtl(rows, **genes.options).signals
    tops = study.genotypes[[study.ids.index_of(name) for name in signals["id"]]]
    design = np.vstack([tops, study.covariates, np.ones(300)]).T
    assert len(signals) == 2
    expected = np.linalg.lstsq(design, y[gene])[0][:2]
    assert signals["beta_joint"].to_list() == pytest.approx(expected, rel=0.01)


def test_a_signal_short_of_genome_wide_significance_is_reported(genes):
    study = genes.study
    cause = study.genotypes[study.ids.index_of(genes.causes["g00"])]
    y = study.expression.copy()
    y[0] = y[1] - np.linalg.lstsq(np.c_[cause, study.covariates.T, cause**0], y[1])[0][0] * cause
    y[0] += 0.27 * cause / cause.std()
    rows = pl.concat(replace(study, expression=y).nominal())
    result = fc.run_qtl(rows, **genes.options)
    first = result.traits.row(0, named=True)
    assert first["neglog10p"] < 6
    assert first["reported"]
    assert "weak" not in (result.signals.filter(trait="g00")["flags"][0] or "")


def test_a_rate_of_one_fine_maps_every_trait(genes):
    result = fc.run_qtl(genes.first(2), fdr=1, **genes.options)
    assert set(result.evidence["trait"]) == {"g00", "g01"}
    assert "capped" in result.signals.filter(trait="g01")["flags"][0]


def test_a_file_with_no_signal_gives_empty_tables(genes, tmp_path):
    nulls = genes.rows.filter(~pl.col("phenotype_id").is_in([*genes.causes]))
    result = fc.run_qtl(nulls, out=tmp_path, **genes.options)
    assert not result.traits["reported"].any()
    assert result.signals.is_empty()
    assert result.evidence.is_empty()
    assert "No trait has a signal" in (tmp_path / "report.html").read_text()


def test_neighbours_read_their_genotypes_once(genes, monkeypatch):
    read, whole_reads = Adjusted.read, []

    def counting(self, region, positions=None):
        whole_reads.extend([region] * (positions is None))
        return read(self, region, positions)

    monkeypatch.setattr(Adjusted, "read", counting)
    assert len(fc.run_qtl(genes.first(6), **genes.options).signals) >= 3
    assert len(whole_reads) == 1


def test_an_interrupted_run_resumes(genes, small_blocks, tmp_path, monkeypatch):
    rows, fit, fitted = genes.first(6), fitting.fit_trait, []

    def interrupted(trait, prior):
        fitted.append(trait.name)
        if len(fitted) == 2:
            raise KeyboardInterrupt
        return fit(trait, prior)

    straight = fc.run_qtl(rows, threads=2, **genes.options)
    monkeypatch.setattr(fitting, "fit_trait", interrupted)
    options = genes.options | {"out": tmp_path, "threads": 1, "report": False}
    with pytest.raises(KeyboardInterrupt):
        fc.run_qtl(rows, **options)
    assert not (tmp_path / "run.json").exists()
    assert_same(fc.run_qtl(rows, **options), straight)
    assert fitted == ["g00", "g02", "g02", "g04"]
    assert not (tmp_path / WORK).exists()


def test_a_cluster_matches_this_machine(genes, small_blocks, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "_BLOCKS_PER_TASK", 2)
    private = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    rows, options = genes.first(6), genes.options | {"out": tmp_path, "report": False}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **private) as cluster:
        spread = fc.run_qtl(rows, scheduler=cluster.scheduler_address, **options)
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) == 2
    assert_same(spread, fc.run_qtl(rows, **genes.options))


def test_a_chromosome_that_the_panel_lacks_fails_alone(genes, cli, tmp_path):
    moved = pl.col("variant_id").str.replace("chr20", "chr21")
    elsewhere = genes.first(1).with_columns(moved, phenotype_id=pl.lit("far"))
    for name, rows in (("20", genes.first(1)), ("21", elsewhere)):
        rows.write_parquet(tmp_path / f"{name}.parquet")
    files, out = [tmp_path / "20.parquet", tmp_path / "21.parquet"], tmp_path / "out"
    ran = cli("qtl", *files, "--ld", genes.options["ld"], "--out", out, "--no-report")
    assert ran.refused("1 trait failed", "traits.tsv")
    result = fc.load(out)
    assert result.traits["error"].is_null().to_list() == [True, False]
    assert set(result.signals["trait"]) == {"g00"}
    assert cli("qtl", files[1], "--ld", genes.options["ld"], "--out", out).refused("in common")


def test_the_command_is_the_function(genes, whole, cli, tmp_path):
    flags = [word for name, value in genes.options.items() for word in (f"--{name}", value)]
    ran = cli("qtl", genes.folder / "nominal.tsv.gz", *flags, "--out", tmp_path, "--no-report")
    assert ran.status == 0
    assert f"in {whole.traits['reported'].sum()} of 24 traits" in ran.err
    assert_same(fc.load(tmp_path), whole)
