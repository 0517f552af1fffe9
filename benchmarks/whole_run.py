"""`finecal run` against `gzip -dc`, and how it grows."""

import json
import shutil
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from playwright.sync_api import sync_playwright
from xopen import xopen

import finecal as fc
from benchmarks.inputs import EXAMPLE, VARIANTS_PER_BLOCK, as_gwas, genome, haplotypes, second_study
from benchmarks.timing import FINECAL, command, seconds_and_gigabytes
from validation.data import DATA
from validation.pages import table

LIBRARIES = (
    "cyvcf2, fastexcel, jinja2, numba, numpy, pgenlib, polars, rich.progress, scipy.linalg, "
    "scipy.optimize, scipy.special, threadpoolctl, typer, vl_convert, xopen"
)


def _run(work: Path, gwas: Path, panel: Path, *more: Any) -> list[Any]:
    return [*FINECAL, "run", gwas, "--ld", panel, "--out", work / "results", *more]


def _measured(work: Path, what: str, gwas: Path, panel: Path, repeats: int = 1) -> dict[str, Any]:
    runs = [
        (command("gzip", "-dc", gwas, repeats=1), *seconds_and_gigabytes(*_run(work, gwas, panel)))
        for _ in range(repeats)
    ]
    unzip, wall, memory = map(statistics.median, zip(*runs, strict=True))
    counts = json.loads((work / "results" / "run.json").read_text())["counts"]
    return {
        "run": what,
        "variants": counts["variants"],
        "signals": counts["signals"],
        "seconds": wall,
        "times `gzip -dc`": wall / unzip,
        "peak GB": memory,
        "page MB": (work / "results" / "report.html").stat().st_size / 1e6,
        "seconds to open it": _opening_seconds(work / "results" / "report.html"),
    }


def _opening_seconds(report: Path) -> float | None:
    """Until the first screen's plots are drawn, in headless Chromium."""
    if not (chromium := shutil.which("chromium")):
        return None
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=chromium, args=quiet).new_page()
        start = time.perf_counter()
        page.goto(report.resolve().as_uri())
        page.wait_for_selector("body[data-ready]")
        return time.perf_counter() - start


def _padded(work: Path, gwas: Path, copies: int) -> Path:
    """The same GWAS, followed by copies of its quiet variants on chromosomes of their own."""
    path = work / f"padded_{gwas.name}"
    if not path.exists():
        rows = pl.read_csv(gwas, separator="\t")
        with xopen(path, "wt", compresslevel=2) as file:
            file.write(rows.write_csv(separator="\t"))
            for copy in range(1, copies):
                quiet = rows.filter(pl.col("P") > 1e-6).with_columns(pl.col("CHR") + 100 * copy)
                file.write(quiet.write_csv(separator="\t", include_header=False))
    return path


def _crowded_locus(work: Path, variants: int) -> tuple[Path, Path]:
    """Many blocks of real LD, squeezed into one locus."""
    blocks = round(variants / VARIANTS_PER_BLOCK + 0.5)
    simulated = fc.simulate_genome(haplotypes(), blocks=blocks, causal=6, heritability=0.01)
    panel = simulated.write_panel(work / "crowded")
    rows = simulated.sumstats.with_columns(chrom=pl.lit("1"), pos=8 * pl.int_range(1, pl.len() + 1))
    rows.select("chrom", "id", pl.lit(0), "pos", "effect_allele", "other_allele").write_csv(
        work / "crowded.bim", separator="\t", include_header=False
    )
    as_gwas(rows).write_csv(work / "crowded.tsv.gz", separator="\t", compression="gzip")
    return work / "crowded.tsv.gz", panel


def _loci_seconds(gwas: Path, panel: Path, threads: int) -> tuple[float, fc.Result]:
    """From the first finished locus to the last."""
    times = []
    result = fc.run(
        gwas,
        ld=panel,
        threads=threads,
        progress=lambda stage, *_: stage == "Fine-mapping" and times.append(time.perf_counter()),
    )
    return times[-1] - times[0], result


def run(options: Any) -> Iterator[tuple[str, str]]:
    work, scale = options.work, 100 if options.quick else 1
    variants, signals, samples = 10**7 // scale, 4 if options.quick else 150, 500
    gwas, panel = genome(work, variants, signals)
    command(*_run(work, gwas, panel), repeats=1)
    small = variants // 10
    rows = [
        _measured(work, "**a typical GWAS**", gwas, panel, 3),
        _measured(work, "a tenth of the variants", *genome(work, small, signals), 3),
        _measured(work, "three times the variants", _padded(work, gwas, 3), panel),
        _measured(work, "ten times the signals", *genome(work, variants, signals * 10)),
        _measured(work, "a polygenic trait", *genome(work, 2 * small, 1, background=small // 200)),
        *(
            _measured(
                work,
                f"a panel of {people:,}",
                *genome(work, small // 10, max(signals // 10, 2), people),
            )
            for people in (samples, 10 * samples, 100 * samples // scale)
        ),
        _measured(work, "one crowded locus", *_crowded_locus(work, 50_000 // min(scale, 10))),
    ]
    yield "speed-run", table(rows)

    runs = [[_loci_seconds(gwas, panel, threads) for threads in (1, 2)] for _ in range(3)]
    one, two = np.median([[time for time, _ in pair] for pair in runs], axis=0)
    same = runs[0][0][1].files(False) == runs[0][1][1].files(False)
    height = DATA / "gwas" / "height_chr22.fastGWA.gz", DATA / "haplotypes" / "chr22_eur.bed"
    name, files = (
        ("The height file", height)
        if height[0].exists()
        else ("The example", (EXAMPLE / "gwas.tsv.gz", EXAMPLE / "panel.vcf.gz"))
    )
    whole, bare = (command(*_run(work, *files, *more), repeats=5) for more in ((), ["--no-report"]))
    alone, bed = genome(work, 2 * small, 2 * signals // 3)
    second = second_study(work, 2 * small, 2 * signals // 3)
    single, pooled = (command(*_run(work, alone, bed, *more)) for more in ((), [second]))
    imports = command(sys.executable, "-c", f"import {LIBRARIES}", repeats=5)
    fresh = {
        "NUMBA_CACHE_DIR": str(work / f"cache{time.time()}"),
        "XDG_CACHE_HOME": str(work / f"user{time.time()}"),
    }
    first = command(*_run(work, *files), repeats=1, environment=fresh)
    yield (
        "speed-start",
        f"- Two threads are **{one / two:.2f} times** as fast as one on the loci of the first run "
        f"({one:.2f} s and {two:.2f} s). The tables are {'identical' if same else 'DIFFERENT'}.\n"
        f"- Two independent studies of {2 * small:,} variants take "
        f"**{pooled / single:.2f} times** as long as one of them "
        f"({pooled:.1f} s and {single:.1f} s).\n"
        f"- {name} takes {whole:.2f} s, **{whole / imports:.2f} times** the {imports:.2f} s that "
        f"Python takes to import finecal's libraries. The report is {whole - bare:.2f} s of that.\n"
        f"- The first run after an install is {first - whole:.1f} s longer, to compile.",
    )
