import numpy as np
import polars as pl
import pytest

import finecal as fc
from tests.builders import N, write_bed

DISEASE = {"cases": N / 2, "controls": N / 2}


def scaled(gwas, factor):
    """With equal cases and controls, log odds are twice the effects in trait SDs."""
    return gwas.with_columns(pl.col("beta", "se") * factor)


def test_a_disease_gets_odds_ratios_with_intervals(locus):
    gwas = scaled(locus.gwas(), 2)
    as_ratios = gwas.with_columns(pl.col("beta").exp()).rename({"beta": "OR"})
    for result in (fc.run(gwas, **DISEASE), fc.run(as_ratios)):
        (signal,) = result.signals.rows(named=True)
        beta, se = gwas.filter(id=signal["id"]).select("beta", "se").row(0)
        found = [signal[f"odds_ratio{end}"] for end in ("_low", "", "_high")]
        assert found == pytest.approx(np.exp([beta - 1.96 * se, beta, beta + 1.96 * se]), rel=1e-5)
        for end in ("_low", "", "_high"):
            ratio = signal[f"odds_ratio_corrected{end}"]
            assert np.log(ratio) == pytest.approx(signal[f"beta_corrected{end}"])
        assert result.variants["odds_ratio"].count() == len(result.variants)


@pytest.mark.parametrize("case", ["quantitative", "linear in 0 and 1", "linear in SDs", "hazard"])
def test_effects_that_are_not_log_odds_get_none(locus, case):
    gwas, options = {
        "quantitative": (scaled(locus.gwas(), 2), {}),
        "linear in 0 and 1": (scaled(locus.gwas(), 0.5), DISEASE),
        "linear in SDs": (locus.gwas(), DISEASE),
        "hazard": (locus.gwas().with_columns(pl.col("beta").exp()).rename({"beta": "HR"}), {}),
    }[case]
    signals = fc.run(gwas, **options).signals
    assert (signals["beta"].count(), signals["odds_ratio"].count()) == (1, 0)


def test_a_variant_with_no_id_is_named_by_its_site_and_alleles(locus, tmp_path):
    gwas = locus.gwas().drop("id")
    names = {pos: f"20:{pos}:{other}:{effect}" for pos, other, effect in gwas.select("pos", "other_allele", "effect_allele").rows()}  # fmt: skip
    nameless = locus.variants.with_columns(id=pl.lit("."))
    result = fc.run(gwas, ld=write_bed(tmp_path / "panel", nameless, locus.genotypes))
    top = result.signals["pos"][0]
    for table in (result.signals, result.variants, result.shortlist, result.plots["points"]):
        assert table["id"].null_count() == 0
        assert table.filter(pos=top)["id"].to_list() == [names[top]]
