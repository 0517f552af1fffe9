"""What only a panel can show to be wrong with a file."""

import json
import re

import numpy as np
import polars as pl
import pytest

import finecal as fc
from tests.builders import PANEL, swap_alleles

EAF = pl.col("eaf")
NAMES = {"effect_allele": "A1", "other_allele": "A2", "eaf": "FRQ"}


@pytest.fixture(scope="module")
def gwas(locus):
    return swap_alleles(locus.gwas(), [row % 3 == 0 for row in range(400)])


def top(rows, **options):
    signals = fc.run(rows, ld=PANEL, **options).signals
    return signals.select("id", "effect_allele", pl.col("eaf", "beta").round(6)).rows()


def cures(rows, cause):
    with pytest.raises(fc.InputError, match=cause) as stop:
        fc.run(rows, ld=PANEL)
    assert 'trust="frequencies"' in str(stop.value)
    return [json.loads(found) for found in re.findall(r"columns=(\{.*?\})", str(stop.value))]


def test_effects_for_the_second_allele_are_refused_with_a_cure_that_works(gwas):
    rows = gwas.rename(NAMES | {"effect_allele": "A2", "other_allele": "A1"})
    assert top(rows, columns=cures(rows, "FRQ fits the other allele")[0]) == top(gwas)
    assert top(rows, trust="frequencies")[0][0] == top(gwas)[0][0]


def test_a_frequency_for_the_other_allele_is_refused_with_a_cure_that_works(gwas):
    rows = gwas.with_columns(eaf=1 - EAF).rename(NAMES)
    assert top(rows, columns=cures(rows, "FRQ fits the other allele")[1]) == top(gwas)


def test_a_minor_frequency_under_another_name_is_refused(gwas):
    rows = gwas.with_columns(eaf=pl.min_horizontal(EAF, 1 - EAF)).rename(NAMES)
    assert cures(rows, "seems to be the minor allele's") == [{"maf": "FRQ"}]


def test_the_study_at_fault_is_named_in_a_meta_analysis(locus, tmp_path):
    locus.gwas().write_csv(tmp_path / "right")
    locus.gwas(seed=1).with_columns(eaf=1 - EAF).write_csv(tmp_path / "wrong")
    with pytest.raises(fc.InputError, match="wrong: eaf fits the other allele"):
        fc.run([tmp_path / "right", tmp_path / "wrong"], ld=PANEL)


@pytest.mark.parametrize("minor_first", [False, True])
def test_a_distant_population_is_not_stopped(gwas, minor_first):
    fst, f = 0.2, gwas["eaf"].to_numpy()
    drifted = np.random.default_rng(0).beta(f * (1 / fst - 1), (1 - f) * (1 / fst - 1))
    rows = gwas.with_columns(eaf=drifted)
    assert top(swap_alleles(rows, list(drifted > 0.5)) if minor_first else rows)


def test_positions_that_count_from_zero_are_told_from_another_build(gwas, caplog):
    rows = gwas.with_columns(pl.col("pos") - 1)
    with pytest.raises(fc.InputError, match=r'one less than.*"pos0": "pos"'):
        fc.run(rows.drop("id"), ld=PANEL)
    assert top(rows.drop("id"), columns={"pos0": "pos"}) == top(gwas)
    assert top(rows) == top(gwas)
    assert "one less than" in caplog.text
    assert "builds" not in caplog.text
