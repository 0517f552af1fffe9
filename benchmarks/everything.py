"""Every command and public function, on a small and a large input, beside a baseline.

A command's baseline is Polars reading its input and writing it again, in a process of its own.
A function's is one sort of as many numbers as it takes in or gives out.
"""

import shutil
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import polars as pl

import finecal as fc
from benchmarks.inputs import EXAMPLE, dosages, genome, haplotypes, second_study
from benchmarks.timing import FINECAL, command, seconds
from validation.pages import table

PANEL = EXAMPLE / "panel.vcf.gz"
COPY = """import sys, polars
for path in sys.argv[1:]:
    polars.read_csv(path, separator="\\t", infer_schema=False).write_csv(sys.stdout.buffer)
"""
_LONG = 4  # seconds


def _median(once: Callable[[], float]) -> float:
    """Of three runs, unless the first takes so long that start-up and noise hardly count."""
    first = once()
    return first if first > _LONG else statistics.median([first, once(), once()])


def _as_traits(gwas: pl.DataFrame) -> pl.DataFrame:
    """Each megabase as a molecular trait's window."""
    return gwas.with_columns(trait=pl.format("{}:{}", "chrom", pl.col("pos") // 10**6))


def _commands(work: Path, size: int, replicates: int) -> dict[str, tuple[float, float]]:
    gwas, bed = genome(work, size, max(size // 20_000, 4))
    other = second_study(work, size, max(size // 20_000, 4))
    out = work / f"commands{size}"
    out.mkdir(exist_ok=True)
    (out / "traits.tsv").write_text(f"trait\tsumstats\na\t{gwas}\nb\t{other}\n")
    _as_traits(fc.read_sumstats(gwas)).write_csv(out / "pairs.tsv", separator="\t")
    locus = [
        "--region",
        "20:2000000-3000000",
        "--odds-ratio",
        1.2,
        "--frequency",
        0.2,
        "--replicates",
    ]
    calls = {
        "example": (["--out", out / "example"], [EXAMPLE / "gwas.tsv.gz"]),
        "run": ([gwas, "--ld", bed, "--out", out / "run"], [gwas]),
        "run, two studies": ([gwas, other, "--ld", bed, "--out", out / "two"], [gwas, other]),
        "qtl": ([out / "pairs.tsv", "--ld", bed, "--out", out / "qtl"], [out / "pairs.tsv"]),
        "report": ([out / "run"], [out / "run" / "variants.tsv"]),
        "fetch, to show the cache": ([], [EXAMPLE / "gwas.tsv.gz"]),
        "coloc, two folders": (
            [out / "run", out / "run", "--out", out / "shared.tsv"],
            [out / "run" / "variants.tsv"],
        ),
        "coloc, with statistics": (
            [out / "run", other, "--ld", bed, "--out", out / "shared.tsv"],
            [other],
        ),
        "export --format lbf": ([out / "run", "--out", out / "lbf.tsv"], [out / "lbf.tsv"]),
        "export, a workbook": (
            [out / "run", "--out", out / "workbook.xlsx"],
            [out / "run" / "variants.tsv"],
        ),
        "convert": ([gwas, "--out", out / "convert.tsv"], [gwas]),
        "effects": ([gwas, "--out", out / "effects.tsv"], [gwas]),
        "effects --all": ([gwas, "--out", out / "effects.tsv"], [gwas]),
        "meta": ([gwas, other, "--out", out / "meta.tsv"], [gwas, other]),
        "plan, from a folder": ([out / "run"], [out / "run" / "variants.tsv"]),
        "plan, from haplotypes": (
            [PANEL, "--n", 20_000, *locus, replicates],
            [EXAMPLE / "gwas.tsv.gz"],
        ),
        "simulate locus": (
            [PANEL, "--study", "5000:5000", *locus, replicates // 10, "--out", out / "locus"],
            [EXAMPLE / "gwas.tsv.gz"],
        ),
        "simulate genome": (
            [PANEL, "--blocks", size // 1250, "--causal", 9, "--out", out / "genome"],
            [gwas],
        ),
        "simulate variants": (["--variants", size, "--out", out / "variants.tsv"], [gwas]),
    }
    times = {
        name: (
            _median(partial(command, *FINECAL, *name.split(",")[0].split(), *words, repeats=1)),
            command(sys.executable, "-c", COPY, *inputs),
        )
        for name, (words, inputs) in calls.items()
    }
    shutil.rmtree(out / "batch", ignore_errors=True)
    batch = command(
        *FINECAL, "batch", out / "traits.tsv", "--ld", bed, "--out", out / "batch", repeats=1
    )
    return times | {"batch, two traits": (batch, times["meta"][1])}


def _functions(work: Path, size: int, replicates: int) -> dict[str, tuple[float, float]]:
    path, bed = genome(work, size, max(size // 20_000, 4))
    gwas, result, folder = fc.read_sumstats(path), fc.run(path, ld=bed), work / "functions"
    pairs, manifest = _as_traits(gwas), work / "manifest.tsv"
    manifest.write_text(f"trait\tsumstats\na\t{path}\n")
    genotypes = dosages(0, min(size // 100, 5000))
    ld, se, rng = fc.LD.from_genotypes(genotypes), 0.02, np.random.default_rng(0)
    z = 8 * ld.correlations(len(ld) // 2) + ld.factor @ rng.standard_normal(ld.factor.shape[1])
    r, pip = np.corrcoef(genotypes[:2000]), fc.posterior(z, se)
    design = fc.Design(haplotypes().take(np.arange(len(ld))), fc.Study(cases=1000, controls=1000))
    cause = fc.Cause(odds_ratio=1.5, frequency=0.3)
    people, trait = design.people(cause)
    people, corrected = people.astype(np.uint8), fc.correct_effects(fc.simulate_variants(size))
    trials = fc.try_strategies(design, cause, replicates=replicates)
    calls: dict[str, tuple[Callable[[], Any], int]] = {
        "read_sumstats": (lambda: fc.read_sumstats(path), 10 * size),
        "run": (lambda: fc.run(gwas, ld=bed), 10 * size),
        "run_qtl": (lambda: fc.run_qtl(pairs, ld=bed), 10 * size),
        "Result.write": (lambda: result.write(folder), 3 * len(result.plots["points"]) + 60_000),
        "Result.export": (lambda: result.export(work / "book.xlsx"), 20 * len(result.variants)),
        "load": (lambda: fc.load(folder), 3 * len(result.plots["points"]) + 60_000),
        "colocalise": (lambda: fc.colocalise(result, result), 8 * len(result.evidence)),
        "meta_analyse": (
            lambda: fc.meta_analyse([gwas, gwas], trust=["copy", "overlap"]),
            20 * size,
        ),
        "fetch, to show the cache": (fc.fetch, 1000),
        "correct_effects": (lambda: fc.correct_effects(gwas), 4 * size),
        "score_effects": (lambda: fc.score_effects(corrected), size),
        "LD.from_genotypes": (lambda: fc.LD.from_genotypes(genotypes), genotypes.size),
        "LD.from_matrix": (lambda: fc.LD.from_matrix(r), r.size),
        "posterior": (lambda: fc.posterior(z, se), 2 * len(z)),
        "credible_set": (lambda: fc.credible_set(pip), len(z)),
        "adjust": (lambda: fc.adjust(z, se, ld), genotypes.size),
        "find_signals": (lambda: fc.find_signals(z, se, ld), genotypes.size),
        "read_haplotypes": (
            lambda: fc.read_haplotypes(PANEL, region=f"20:1-{10**6 + 400 * len(ld)}"),
            600 * len(ld),
        ),
        "simulate_variants": (lambda: fc.simulate_variants(size), 6 * size),
        "simulate_genome": (
            lambda: fc.simulate_genome(haplotypes(), blocks=size // 1640, causal=9),
            13 * size,
        ),
        "Design.simulate": (
            lambda: design.simulate(cause, replicates=replicates),
            2 * replicates * len(ld),
        ),
        "try_strategies": (
            lambda: fc.try_strategies(design, cause, replicates=replicates),
            2 * replicates * len(ld),
        ),
        "summarise_strategies": (lambda: fc.summarise_strategies(trials), 6 * len(trials)),
        "logistic_regression": (lambda: fc.logistic_regression(people, trait > 0), people.size),
        "linear_regression": (lambda: fc.linear_regression(people, trait), people.size),
        "power": (lambda: fc.power(design.studies, cause), 1000),
        "plan_study": (
            lambda: fc.plan_study(
                design.haplotypes, n=4000, odds_ratio=1.5, frequency=0.3, replicates=replicates // 5
            ),
            2 * replicates // 5 * len(ld),
        ),
        "batch": (
            lambda: fc.batch(manifest, out=mkdtemp(dir=work), ld=bed, report=False),
            10 * size,
        ),
        "example": (lambda: fc.example(work / "example", report=False), 10**6),
        "plan_follow_up": (lambda: fc.plan_follow_up(result), 400 * len(result.variants)),
        "plots.manhattan, as SVG": (
            lambda: fc.plots.manhattan(result).save(work / "plot.svg"),
            3 * len(result.plots["manhattan"]),
        ),
    }
    numbers = rng.random(max(count for _, count in calls.values()))
    return {
        name: (
            _median(partial(seconds, call, 1, warm=False)),
            seconds(lambda n=count: np.sort(numbers[:n]), 3),
        )
        for name, (call, count) in calls.items()
    }


def run(options: Any) -> Iterator[tuple[str, str]]:
    sizes = ((20_000, 20), (40_000, 40)) if options.quick else ((20_000, 20), (2_000_000, 1000))
    for block, kind, measure in (
        ("speed-commands", "finecal", _commands),
        ("speed-functions", "fc.", _functions),
    ):
        small, large = (measure(options.work, *size) for size in sizes)
        rows = [
            {
                kind: name,
                "small (ms)": 1000 * small[name][0],
                "large (ms)": 1000 * time,
                "large, in times the baseline": time / baseline,
            }
            for name, (time, baseline) in large.items()
        ]
        yield block, table(rows)
