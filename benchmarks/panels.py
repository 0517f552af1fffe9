"""Getting LD: from each format of panel, from a PolyFun window, and from a server."""

import gzip
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any
from unittest.mock import patch
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import polars as pl
from numpy.lib import format as npy

import finecal as fc
from benchmarks.inputs import EXAMPLE, REAL_PANEL, as_gwas, haplotypes
from benchmarks.timing import FINECAL, seconds, seconds_and_gigabytes
from finecal.reference.remote.thousand_genomes import PEOPLE
from tests import builders
from tests.remote.conftest import Mirror
from validation.pages import table

_ROWS_AT_ONCE = 500
_WHOLE_WINDOW = """import sys
from finecal.errors import Notes
from finecal.options.panel import PanelOptions
from finecal.reference.opening import open_source
from finecal.regions import Region
open_source(PanelOptions(ld=sys.argv[1], ld_samples=500), Notes()).read(Region("20", 1, 3_000_001))
"""


def _locus(count: int) -> builders.Locus:
    """Real haplotypes, repeated with the people shuffled, and spread over 3 Mb."""
    alleles, rng = haplotypes().alleles, np.random.default_rng(0)
    real = (alleles[::2] + alleles[1::2]).T.astype(np.int8)
    real = real[real.std(axis=1) > 0]
    copies = [real[:, rng.permutation(real.shape[1])] for _ in range(count // len(real) + 1)]
    number = pl.int_range(1, count + 1)
    variants = pl.select(
        chrom=pl.lit("20"), pos=number * (3 * 10**6 // count), id=pl.format("rs{}", number),
        effect_allele=pl.lit("A"), other_allele=pl.lit("G"),
    )  # fmt: skip
    return builders.Locus(variants, np.vstack(copies)[:count], [count // 2])


def _write_window(path: Path, locus: builders.Locus) -> None:
    """As `scipy.sparse.save_npz` writes PolyFun's triangle, but a few rows at a time."""
    count, factor = len(locus.variants), locus.ld.factor
    listing = locus.variants.select(
        rsid="id", chromosome="chrom", position="pos", allele1="other_allele",
        allele2="effect_allele",
    )  # fmt: skip
    path.with_suffix(".gz").write_bytes(gzip.compress(listing.write_csv(separator="\t").encode()))

    def rows(name: str, start: int) -> np.ndarray:
        stop = min(start + _ROWS_AT_ONCE, count)
        down, across = np.tril_indices(stop - start, start, stop)
        if name != "data":
            return (down + start if name == "row" else across).astype("<i4")
        values = (factor[start:stop] @ factor[:stop].T)[down, across]
        return np.where(down + start == across, 0.5, values).astype("<f4")

    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, value in (("format", np.array(b"coo")), ("shape", np.array([count, count]))):
            with archive.open(f"{name}.npy", "w") as file:
                npy.write_array(file, value)
        for name, kind in (("row", "<i4"), ("col", "<i4"), ("data", "<f4")):
            header = {"descr": kind, "fortran_order": False, "shape": (count * (count + 1) // 2,)}
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                npy.write_array_header_1_0(file, header)
                for start in range(0, count, _ROWS_AT_ONCE):
                    file.write(rows(name, start).tobytes())


def window_commands(work: Path, count: int) -> dict[str, list[Any]]:
    (folder := work / f"window{count}").mkdir(exist_ok=True)
    path, gwas = folder / "chr20_1_3000001.npz", folder / "gwas.tsv"
    if not gwas.exists():
        _write_window(path, locus := _locus(count))
        rows = locus.gwas().with_columns(z=pl.col("beta") / pl.col("se"))
        as_gwas(rows).with_columns(SNP=rows["id"]).write_csv(gwas, separator="\t")
    python = [sys.executable, "-c"]
    return {
        "`scipy.sparse.load_npz`": [
            *python, "import sys, scipy.sparse as s; s.load_npz(sys.argv[1])", path
        ],
        "finecal, all of the window's LD": [*python, _WHOLE_WINDOW, path],
        "`finecal run`, one locus in it": [
            *FINECAL, "run", gwas, "--ld", path, "--ld-samples", 500, "--out", folder / "results",
            "--no-report",
        ],
    }  # fmt: skip


def _formats(work: Path, count: int) -> list[dict[str, Any]]:
    locus, stem = _locus(count), work / "panel"
    arguments = locus.variants, locus.genotypes
    np.save(work / "panel.npy", np.corrcoef(locus.genotypes).astype(np.float32))
    panels = {
        "PLINK 1": {"ld": builders.write_bed(stem, *arguments)},
        "PLINK 2": {"ld": builders.write_pgen(stem, *arguments)},
        "BGEN": {"ld": builders.write_bgen(stem, *arguments, indexed=True)},
        "VCF, with no index": {"ld": builders.write_vcf(work / "panel.vcf", *arguments)},
        "a matrix, as `.npy`": {"ld": work / "panel.npy", "ld_samples": 500},
    }
    gwas, region = locus.gwas(), "20:1-3000000"
    return [
        {"panel": name, "ms": 1000 * seconds(lambda own=own: fc.run(gwas, region=region, **own))}
        for name, own in panels.items()
    ]


def _downloads(work: Path) -> list[dict[str, Any]]:
    """The example against real chromosome 20, which a server on this machine offers as 1kg."""
    gwas, rows = EXAMPLE / "gwas.tsv.gz", []
    steps = {
        "`fc.fetch`, for the file": lambda: fc.fetch("1kg", sumstats=gwas),
        "`fc.run`, from the cache": lambda: fc.run(gwas, ld="1kg:EUR"),
        "`fc.run`, from the same VCF on disk": lambda: fc.run(gwas, ld=REAL_PANEL),
    }
    people = {
        f"/{PEOPLE.url.removeprefix('https://')}": (
            REAL_PANEL.parent / "samples.panel"
        ).read_bytes()
    }
    fc.run(gwas, ld=REAL_PANEL)
    with Mirror(people) as mirror, TemporaryDirectory(dir=work) as cache:
        mirror.add_chromosome("20", REAL_PANEL)
        Thread(target=mirror.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{mirror.server_port}"
        with patch.dict(os.environ, FINECAL_MIRROR=address, FINECAL_CACHE=cache, no_proxy="*"):
            for name, step in steps.items():
                mirror.sent.clear()
                time = seconds(step, 1, warm=False)
                rows.append({"step": name, "seconds": time, "MB sent": mirror.bytes_sent() / 1e6})
        mirror.shutdown()
    return rows


def run(options: Any) -> Iterator[tuple[str, str]]:
    yield "speed-panels", table(_formats(options.work, 500 if options.quick else 2500))
    commands = window_commands(options.work, 1000 if options.quick else 20_000)
    measured = {name: seconds_and_gigabytes(*words) for name, words in commands.items()}
    baseline = next(iter(measured.values()))[0]
    rows = [
        {"reader": name, "seconds": time, "times SciPy": time / baseline, "peak GB": memory}
        for name, (time, memory) in measured.items()
    ]
    yield "speed-window", table(rows)
    if REAL_PANEL.exists():
        yield "speed-downloads", table(_downloads(options.work))
