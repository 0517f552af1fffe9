import polars as pl
import pytest

import finecal as fc
from tests.builders import PANEL, swap_alleles


def test_ids_and_frequencies_come_from_the_panel(locus):
    gwas = swap_alleles(locus.gwas(), [row % 2 == 0 for row in range(400)])
    bare = gwas.select(
        "chrom", "pos", "effect_allele", "other_allele", "n", z=pl.col("beta") / pl.col("se")
    )
    result = fc.run(bare, ld=PANEL)
    both = result.variants.join(gwas, on="pos")
    assert both["id"].equals(both["id_right"])
    top = result.signals.join(gwas, on="pos").row(0, named=True)
    assert top["eaf"] == pytest.approx(top["eaf_right"])
    assert top["beta"] == pytest.approx(top["beta_right"], rel=0.1)
    assert result.record["from_panel"] == {"ids": 400, "frequencies": 400}
    assert any("400 IDs and 400 frequencies" in note for note in result.record["notes"])


def test_what_the_file_has_is_kept(locus):
    gwas = locus.gwas().with_columns(id="mine_" + pl.col("id"), eaf=pl.col("eaf") * 0.98)
    top = fc.run(gwas, ld=PANEL).signals.row(0, named=True)
    elsewhere = pl.col("pos") != gwas["pos"][0]
    result = fc.run(gwas.with_columns(pl.when(elsewhere).then(pl.col("id", "eaf"))), ld=PANEL)
    assert result.record["from_panel"] == {"ids": 1, "frequencies": 1}
    assert result.signals.select("id", "eaf").row(0) == (top["id"], top["eaf"])
    assert top["id"].startswith("mine_")
