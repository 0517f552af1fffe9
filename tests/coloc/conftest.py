import numpy as np
import polars as pl
import pytest

import finecal as fc
from tests import builders


@pytest.fixture(scope="session")
def panel(locus, tmp_path_factory):
    return builders.write_bed(
        tmp_path_factory.mktemp("coloc") / "panel", locus.variants, locus.genotypes
    )


@pytest.fixture(scope="session")
def disease(locus, panel, tmp_path_factory):
    """The folder of a trait that the locus's first cause raises."""
    folder = tmp_path_factory.mktemp("coloc") / "disease"
    fc.run(locus.gwas((12.0,), seed=1), ld=panel, out=folder, report=False)
    return folder


@pytest.fixture(scope="session")
def published():
    """Makes a table in the eQTL Catalogue's layout, from each effect's peaks by position."""

    def make(*peaks, trait="gene", positions=range(1000, 21_000, 100), chrom="1"):
        positions = np.array(positions)
        effects = [[own.get(pos, -1.0) for pos in positions] for own in peaks]
        effects += [[0.0] * len(positions)] * (10 - len(peaks))
        return pl.DataFrame(
            {
                "molecular_trait_id": trait,
                "region": f"chr{chrom}:{positions[0]}-{positions[-1]}",
                "variant": [f"chr{chrom}_{pos}_A_G" for pos in positions],
                "chromosome": chrom,
                "position": positions,
                **{
                    f"lbf_variable{k}": pl.Series(own, dtype=pl.Float64)
                    for k, own in enumerate(effects, 1)
                },
            }
        )

    return make
