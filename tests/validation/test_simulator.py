"""The worlds' statistics agree with their stated truth, and with plain regression."""

from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pgenlib
import polars as pl
import pytest
from scipy.stats import linregress

from validation import worlds
from validation.worlds.catalogue import DONORS, EUROPEAN, SOME, STRONG, WORLDS
from validation.worlds.genotypes import PEOPLE, SPLITS, minor
from validation.worlds.instances import instance
from validation.worlds.panels import Panel, blocks
from validation.worlds.people import Disease, Imputed, Qtl, impute, marginal_log_odds
from validation.worlds.summaries import EUROPEANS, Cohorts, Gwas, TwoAncestries, UnevenMeta
from validation.worlds.traits import Architecture, Sample

NOISE = (pl.col("beta") - pl.col("true_beta")) / pl.col("se")


def draw(study, region, draws=100):
    return study(region, draws, np.random.default_rng(0))


def test_only_the_runner_imports_finecal():
    sources = Path(worlds.__file__).parent.glob("*.py")
    users = [
        p.name
        for p in sources
        if any(f"{w} finecal" in p.read_text() for w in ("\nimport", "\nfrom"))
    ]
    assert set(users) <= {"running.py"}


def test_reports_share_no_region_with_development_and_panels_no_person_with_studies():
    develop, report = SPLITS["develop"], SPLITS["report"]
    assert not set(develop.maps) & set(report.maps)
    assert develop.seed + develop.regions <= report.seed
    assert not any(set(one) & set(other) for one, other in combinations(PEOPLE.values(), 2))


def test_blocks_are_far_apart_and_outside_the_mhc():
    places = blocks(SPLITS["report"])
    assert places.select(pl.col("start").diff().over("chrom").min()).item() >= 3e6
    assert places.filter(pl.col("chrom") == "6", pl.col("start").is_between(24e6, 34e6)).is_empty()


def test_plinks_own_reader_gets_the_panels_genotypes_back(split, region):
    panel = Panel(EUROPEAN.people[:101], lacks=0.2)
    held, genotypes = panel.genotypes(region)
    bed = panel.file(split, 0)
    first = np.empty(genotypes.shape, np.int8)
    with pgenlib.PgenReader(bytes(bed), raw_sample_ct=101) as reader:
        reader.read_range(0, len(held), first)
    bim = pl.read_csv(bed.with_suffix(".bim"), separator="\t", has_header=False)
    derived = (bim.to_series(4) == region.variants["derived"].gather(held)).to_numpy()
    assert (np.where(derived[:, None], first, 2 - first) == genotypes).all()
    assert len(held) / len(Panel(panel.people).genotypes(region)[0]) == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize(
    ("study", "variance"),
    [
        (Gwas(SOME), 1),
        (Gwas(SOME, inflation=1.5), 1.5),
        (UnevenMeta(SOME), 1),
        (Cohorts(SOME), 1),
        (TwoAncestries(SOME), 1),
    ],
)
def test_estimates_scatter_about_the_truth_by_their_standard_errors(region, study, variance):
    assert draw(study, region).truth.select((NOISE**2).mean()).item() == pytest.approx(
        variance, rel=0.06
    )


def test_true_marginal_effects_are_regressions_of_the_genetic_value(region):
    truth = draw(Gwas(Architecture(12, 16)), region, 1).truth
    genotypes = region.genotypes(EUROPEANS)[truth["variant"]].astype(float)
    value = truth["effect"].to_numpy() @ genotypes
    slopes = [linregress(row, value).slope for row in genotypes[::100]]
    assert np.ptp(slopes) > 0.01
    assert truth["true_beta"][::100].to_numpy() == pytest.approx(slopes, abs=1e-4)


def test_files_lack_what_they_should_and_hide_the_truth(region):
    lacking = draw(Gwas(SOME, lacks=0.15), region)
    assert len(lacking.files[0]) / len(lacking.truth) == pytest.approx(0.85, abs=0.01)
    (sparse,) = draw(Gwas(SOME, tested_per_mb=400), region).files
    assert len(sparse) / 100 == pytest.approx(400, rel=0.05)
    assert sparse.columns == ["draw", "variant", "eaf", "beta", "se", "n"]
    assert "n" not in draw(UnevenMeta(SOME), region, 1).files[0].columns


def test_the_rows_named_as_corrupted_are_the_ones_far_from_the_truth(region):
    truth = draw(Gwas(STRONG, corrupted_loci=0.3), region).truth.with_columns(gap=NOISE.abs())
    assert truth.filter(pl.col("corrupted").is_null())["gap"].max() < 6
    faults = truth.drop_nulls("corrupted")
    assert faults["gap"].min() > 2
    assert (
        15 < (faults["corrupted"] == "wild").sum() == (faults["corrupted"] == "flipped").sum() < 45
    )


def test_a_qtls_causes_explain_their_shares(region):
    causes = draw(Qtl(DONORS), region, 2).truth.filter(pl.col("effect") != 0)
    variance = region.genotypes(DONORS)[causes["variant"]].var(axis=1)
    assert sorted(variance * causes["effect"].to_numpy() ** 2) == pytest.approx(
        [0.03, 0.03, 0.3, 0.6], rel=1e-3
    )
    z = causes.select((pl.col("beta") / pl.col("se")).abs().max()).item()
    assert z == pytest.approx((1000 * 0.6 / 0.4) ** 0.5, rel=0.15)


def test_imputation_is_good_for_common_variants_and_worse_for_rare(region):
    sample = Sample.of(region, EUROPEANS)
    dosages, genotypes = (
        impute(region, sample, np.random.default_rng(0)),
        region.genotypes(EUROPEANS)[sample.variants],
    )
    r2 = 1 - (dosages - genotypes).var(axis=1) / genotypes.var(axis=1)
    common, rare = (
        r2[rule].mean() for rule in (minor(sample.frequency) > 0.05, minor(sample.frequency) < 0.01)
    )
    assert 0.5 < rare < 0.95 < common < 0.999


def test_a_lone_causes_marginal_log_odds_is_its_effect(region):
    genotypes = region.genotypes(EUROPEANS)[Sample.of(region, EUROPEANS).variants[:3]]
    risks = 1 / (1 + np.exp(3 - 0.7 * genotypes))
    assert marginal_log_odds(genotypes, risks).diagonal() == pytest.approx(0.7, abs=1e-3)


@pytest.mark.parametrize("kind", [Imputed, Disease])
def test_plinks_estimates_are_for_the_allele_that_the_truth_is_for(region, program, kind):
    program("plink2")
    truth = draw(kind(Architecture(12, 45)), region, 2).truth
    strong = truth.filter((pl.col("true_beta") / pl.col("se")).abs() > 4)
    assert len(strong) > 20
    assert strong.select((NOISE**2).mean()).item() < 4


def test_a_region_alone_is_a_file_only_if_it_has_a_hit(split):
    made = instance(replace(WORLDS["one_region"], blocks=12), split)
    files = [pl.read_parquet(arguments["sumstats"]) for _, arguments in made.traits()]
    assert 0 < len(files) < 12
    assert all((rows["beta"] / rows["se"]).abs().max() > 5.45 for rows in files)
    assert made.truth().select(pl.len()).collect().item() == sum(map(len, files))
