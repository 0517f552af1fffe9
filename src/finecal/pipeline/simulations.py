"""Simulated studies, written as folders that `finecal run` reads."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from finecal import defaults
from finecal.io.files import PathLike
from finecal.io.tables import write_table
from finecal.reference.plink import packed, write_bed
from finecal.results.folder import Folder
from finecal.simulate.draws import Draws
from finecal.simulate.genome import Genome

_RECORD = "simulation.json"
_PLINK = (".bed", ".bim", ".fam")
_TRUTH = ("causal_beta", "true_beta")


def write_draws(draws: Draws, out: PathLike, record: dict[str, object]) -> list[str]:
    """Write the studies, the truth, and a panel per population. Returns `run`'s arguments."""
    design, (studies, replicates, _) = draws.design, draws.beta.shape
    variants, populations = design.haplotypes.variants, list(dict.fromkeys(design.populations))
    panels = {
        p: "panel" if len(populations) == 1 else f"panel{n + 1}" for n, p in enumerate(populations)
    }
    tables = {
        f"{f'replicate{r + 1}_' * (replicates > 1)}study{k + 1}.tsv.gz": (r, k)
        for r in range(replicates)
        for k in range(studies)
    }
    names = [
        *tables,
        "truth.tsv",
        *(panel + suffix for panel in panels.values() for suffix in _PLINK),
    ]
    with Folder(out, names, [Path(design.haplotypes.name)], _RECORD) as folder:
        for name, (replicate, study) in tables.items():
            write_table([draws.sumstats(replicate, study)], folder.staged(name))
        truth = variants[draws.causal.ravel()].with_columns(causal_beta=draws.effects.ravel())
        numbers = np.repeat(np.arange(1, replicates + 1), draws.causal.shape[1])
        write_table(
            [truth.select(pl.Series("replicate", numbers), pl.all())], folder.staged("truth.tsv")
        )
        for population, name in panels.items():
            genotypes = population.pool[0][: defaults.PANEL_SAMPLES]
            write_bed(folder.staged(name), variants, len(genotypes), [packed(genotypes.T)])
        folder.publish(record)
    lds = [
        panels[population]
        for population in (design.populations if len(panels) > 1 else populations)
    ]
    return _arguments(out, list(tables)[:studies], lds)


def write_genome(
    genome: Genome, out: PathLike, samples: int, seed: int, record: dict[str, object]
) -> list[str]:
    names = ["gwas.tsv.gz", "truth.tsv.gz", *("panel" + suffix for suffix in _PLINK)]
    with Folder(out, names, record=_RECORD) as folder:
        rounded = genome.sumstats.with_columns(
            pl.col("eaf", "beta", "se", "z", "neglog10p", *_TRUTH).round_sig_figs(7)
        )
        write_table(rounded.drop(_TRUTH).iter_slices(10**6), folder.staged(names[0]))
        write_table(
            rounded.select("chrom", "pos", "id", *_TRUTH).iter_slices(10**6),
            folder.staged(names[1]),
        )
        genome.write_panel(folder.staged("panel"), samples=samples, seed=seed + 1)
        folder.publish(record)
    return _arguments(out, names[:1], ["panel"])


def _arguments(out: PathLike, tables: Sequence[str], panels: Sequence[str]) -> list[str]:
    lds = (word for panel in panels for word in ("--ld", str(Path(out) / f"{panel}.bed")))
    return [*(str(Path(out) / table) for table in tables), *lds]
