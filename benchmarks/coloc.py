"""fc.colocalise against R's coloc, from files to H4."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import finecal as fc
from benchmarks.inputs import dosages, haplotypes
from benchmarks.timing import has_peer, peer, seconds
from validation.pages import table

PEOPLE = 20_000


def _traits(count: int, variants: int) -> tuple[pl.DataFrame, np.ndarray, np.ndarray]:
    """Variants, their dosages, and z for one trait and then `count` more, of which half share."""
    kept = np.flatnonzero(haplotypes().variants["pos"].is_unique())[:variants]
    genotypes, rng = dosages(0, kept[-1] + 1)[kept], np.random.default_rng(0)
    ld = fc.LD.from_genotypes(genotypes)
    causes = np.where(
        np.arange(count + 1) % 2, rng.integers(variants, size=count + 1), variants // 2
    )
    z = (
        9 * ld.correlations(causes)
        + rng.standard_normal((count + 1, ld.factor.shape[1])) @ ld.factor.T
    )
    return haplotypes().variants[kept], genotypes, z


def _write_bayes_factors(work: Path, genes: int, variants: int) -> None:
    sites, _, z = _traits(genes, variants)
    tables = [
        sites.select(
            molecular_trait_id=pl.lit(f"gene{number:04}"),
            region=pl.lit(f"chr20:{sites['pos'][0]}-{sites['pos'][-1]}"),
            variant=pl.format("chr20_{}_{}_{}", "pos", "other_allele", "effect_allele"),
            chromosome="chrom",
            position="pos",
            lbf_variable1=0.49 * own**2 - 2,
            **{f"lbf_variable{effect}": 0 for effect in range(2, 11)},
        )
        for number, own in enumerate(z)
    ]
    tables[0].write_csv(work / "first.lbf.tsv", separator="\t")
    pl.concat(tables[1:]).write_csv(work / "genes.lbf.tsv", separator="\t")


def _write_statistics(work: Path, loci: int, variants: int) -> None:
    """Each locus is the same stretch of haplotypes, on a chromosome of its own."""
    sites, genotypes, z = _traits(2 * loci, variants)
    se, chroms = 1 / (genotypes.std(axis=1) * PEOPLE**0.5), [str(k + 1) for k in range(loci)]
    placed = [sites.with_columns(chrom=pl.lit(c), id=pl.format(c + ":{}", "pos")) for c in chroms]
    for name, rows in (("first", z[::2]), ("second", z[1:])):
        pl.concat(
            own.with_columns(eaf=genotypes.mean(axis=1) / 2, beta=each * se, se=se, n=PEOPLE)
            for own, each in zip(placed, rows, strict=False)
        ).write_csv(work / f"{name}.tsv", separator="\t")
    np.savetxt(work / "dosages.tsv", genotypes, fmt="%d", delimiter="\t")
    bim = pl.concat(placed).select("chrom", "id", 0, "pos", "effect_allele", "other_allele")
    bim.write_csv(work / "pairs.bim", separator="\t", include_header=False)
    (work / "pairs.fam").write_text("".join(f"f {k} 0 0 0 -9\n" for k in range(genotypes.shape[1])))
    bits = np.array([[1, 1], [0, 1], [0, 0]], np.uint8)[genotypes].reshape(variants, -1)
    packed = np.packbits(bits, axis=1, bitorder="little").tobytes()
    (work / "pairs.bed").write_bytes(b"\x6c\x1b\x01" + packed * loci)


def run(options: Any) -> Iterator[tuple[str, str]]:
    work = options.work
    genes, loci, variants = (4, 2, 300) if options.quick else (200, 10, 1500)
    _write_bayes_factors(work, genes, 4 * variants)
    _write_statistics(work, loci, variants)
    lbf, plain = (
        [work / f"{n}.tsv" for n in names]
        for names in (("first.lbf", "genes.lbf"), ("first", "second"))
    )
    tasks = {
        "bf_bf": (f"Bayes factors: {genes} genes of {4 * variants:,} variants", lbf, {}),
        "abf": (f"statistics: {loci} loci of {variants:,} variants", plain, {}),
        "susie": ("the same, with a panel", plain, {"ld": work / "pairs.bed"}),
    }
    rows = []
    for method, (name, files, more) in tasks.items():
        ours = seconds(lambda f=files, m=more: fc.colocalise(*f, p12=5e-6, **m), 3)
        row = {"from": name, "finecal (s)": ours, "peer": f"`coloc.{method}`"}
        row |= dict.fromkeys(("its time (s)", "times finecal's", "same verdicts"))
        if has_peer("coloc"):
            theirs, *h4 = map(float, peer("coloc.R", method, work)[-1])
            pairs = fc.colocalise(*files, p12=5e-6, **more)
            best = pairs.group_by("trait_2", pl.col("chrom").cast(int)).agg(pl.max("h4"))
            called = best.sort("trait_2", "chrom")["h4"].to_numpy() > 0.8
            same = f"{(called == (np.array(h4) > 0.8)).sum()} of {len(h4)}"
            row |= {"its time (s)": theirs, "times finecal's": theirs / ours, "same verdicts": same}
        rows.append(row)
    yield "speed-coloc", table(rows)
