"""Colocalisation against the truth of simulated pairs of traits, and against R's coloc."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

import finecal as fc
from validation.pages import percent, rate, table
from validation.peers import coloc as peer
from validation.peers import susie
from validation.worlds.catalogue import EUROPEAN
from validation.worlds.genotypes import SPLITS, Region, Split
from validation.worlds.pairs import Pairs, pairs, variant_of
from validation.worlds.summaries import EUROPEANS

GENOMES = 3
SUSIE_BLOCKS = 100
"""coloc.susie takes seconds for each, so it gets only the first genome's first blocks."""
CALLED, COLOC_P12 = 0.8, 5e-6
FALSE_SHARES = 0.05, 0.1
BLOCK = ["genome", "block"]
_EDGES = [0.05, 0.2, 0.4, 0.6, 0.8, 0.95]


def run(options) -> Iterator[tuple[str, str]]:
    split = SPLITS["quick" if options.quick else "report"]
    genomes = [pairs(split, number) for number in range(1 if options.quick else GENOMES)]
    found, blocks = map(pl.concat, zip(*map(analysed, genomes), strict=True))
    yield from figures(found, blocks)
    yield "coloc-peers", against_coloc(genomes, found, blocks, 0 if options.quick else SUSIE_BLOCKS)


def analysed(made: Pairs) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The pairs of signals under each `setting`, and the blocks where the first trait has one."""
    ld = EUROPEAN.file(made.split)
    first = fc.run(made.file("first"), ld=ld)
    # This is what `colocalise` does with plain statistics, done once for two priors.
    loci = first.signals["locus"].unique().to_list()
    second = fc.run(made.file("second"), ld=ld, region=loci)
    tables = {
        "estimated": fc.colocalise(first, second),
        "fixed": fc.colocalise(first, second, p12=COLOC_P12),
        "same people": fc.colocalise(first, made.file("same_people"), ld=ld),
    }
    return scored(made, tables, first.signals)


def scored(
    made: Pairs, tables: dict[str, pl.DataFrame], signals: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    shares = pl.col("causes_1").list.set_intersection("causes_2").list.len() > 0
    agree = pl.Series([_agree(made.split, block) for block in made.blocks().rows(named=True)])
    blocks = made.blocks().with_columns(genome=made.number, shares=shares, agree=agree)
    blocks = blocks.join(signals.select(block=variant_of("id")[0]), on="block", how="semi")
    found = [
        _judged(made, rows, blocks).with_columns(setting=pl.lit(k)) for k, rows in tables.items()
    ]
    return pl.concat(found), blocks


def _judged(made: Pairs, rows: pl.DataFrame, blocks: pl.DataFrame) -> pl.DataFrame:
    """Two signals are `shared` if they stand for the same cause."""
    rows = rows.select(
        "h4", "same_direction", "p12", "top_1", "top_2", block=variant_of("top_1")[0]
    )
    for trait in (1, 2):
        top, causes, z = (f"{name}_{trait}" for name in ("top", "causes", "z"))
        tops = rows.select("block", top, variant=variant_of(top)[1]).unique(maintain_order=True)
        own = tops.group_by("block").agg(top, "variant").join(blocks, on="block")
        given = [
            (names[signal], variants[cause], sizes[cause])
            for block, names, leads, variants, sizes in own[
                ["block", top, "variant", causes, z]
            ].rows()
            for signal, cause in _assigned(made.split, block, leads, variants)
        ]
        schema = {top: pl.String, f"cause_{trait}": pl.Int64, f"effect_{trait}": pl.Float64}
        rows = rows.join(pl.DataFrame(given, schema, orient="row"), on=top, how="left")
    return rows.join(blocks.select(*BLOCK, "kind", "complete", "agree"), on="block").with_columns(
        shared=(pl.col("cause_1") == pl.col("cause_2")).fill_null(False),
        alike=pl.col("effect_1") * pl.col("effect_2") > 0,
    )


@cache
def _region(split: Split, number: int) -> Region:
    return split.region(number)


def _r(split: Split, block: int, some: list[int], others: list[int]) -> np.ndarray:
    region = _region(split, block % split.regions)
    genotypes = replace(region, packed=region.packed[[*some, *others]]).genotypes(EUROPEANS)
    return np.atleast_2d(np.corrcoef(genotypes))[: len(some), len(some) :]


def _agree(split: Split, block: dict) -> bool | None:
    """Whether the allele that raises the first trait, at its first cause, raises the second."""
    if not block["causes_2"]:
        return None
    r = _r(split, block["block"], block["causes_1"][:1], block["causes_2"][:1]).item()
    return r * block["z_1"][0] * block["z_2"][0] > 0


def _assigned(split: Split, block: int, tops: list[int], causes: list[int]) -> Iterable[tuple]:
    """Signals and causes, one to one, beginning with the top variant and cause in most LD."""
    r2 = _r(split, block, tops, causes) ** 2
    for _ in range(min(r2.shape)):
        signal, cause = np.unravel_index(r2.argmax(), r2.shape)
        r2[signal], r2[:, cause] = -1, -1
        yield signal, cause


def figures(found: pl.DataFrame, blocks: pl.DataFrame) -> Iterator[tuple[str, str]]:
    setting = {name: rows for (name,), rows in found.partition_by("setting", as_dict=True).items()}
    ours, same = setting["estimated"], setting["same people"]
    several = pl.col("kind") == "several"
    subsets = {
        "all": (ours, True),
        "complete files": (ours, pl.col("complete")),
        "each file lacks 15% of variants": (ours, ~pl.col("complete")),
        "one cause, or none": (ours, ~several),
        "several causes": (ours, several),
        "all, with `--p12 5e-6`": (setting["fixed"], True),
        "all, in the same people": (same, True),
        "effects in the same direction": (ours, pl.col("agree")),
        "same direction, in the same people": (same, pl.col("agree")),
        "effects in opposite directions": (ours, ~pl.col("agree")),
        "opposite directions, in the same people": (same, ~pl.col("agree")),
    }
    yield (
        "coloc-calls",
        table(
            {"loci": name, **_calls(rows.filter(which), blocks.filter(which))}
            for name, (rows, which) in subsets.items()
        ),
    )
    columns = {"": ours, ", same people": same, ", `--p12 5e-6`": setting["fixed"]}
    bins = []
    for low, high in zip([0, *_EDGES], [*_EDGES, 1], strict=True):
        row = {"h4": f"{low:g} to {high:g}"}
        for name, rows in columns.items():
            rows = rows.filter(pl.col("h4").is_between(low, high))
            claimed = percent(rows["h4"].mean()) if len(rows) else ""
            row |= {f"pairs{name}": len(rows), f"mean h4{name}": claimed}
            row[f"shared{name}"] = rate(rows["shared"])
        bins.append(row)
    yield "coloc-calibration", table(bins)


def _calls(rows: pl.DataFrame, blocks: pl.DataFrame) -> dict[str, object]:
    calls = rows.filter(pl.col("h4") > CALLED)
    true = calls.filter("shared")
    return {
        "number": len(blocks),
        "pairs of signals": len(rows),
        "with h4 over 0.8": len(calls),
        "of those, shared, %": rate(calls["shared"]),
        "shared causes found, %": percent(true.n_unique(BLOCK) / blocks["shares"].sum()),
        "right direction, %": percent(true["same_direction"].eq_missing(true["alike"]).mean()),
    }


def found_at(h4: np.ndarray, shares: np.ndarray, false_share: float) -> int:
    """The most true calls that any threshold on H4 gives, with no more than this share false."""
    order = np.argsort(-h4, kind="stable")
    h4, true = h4[order], shares[order].cumsum()
    is_threshold = np.append(h4[1:] < h4[:-1], True) & (h4 > 0)
    allowed = true >= (1 - false_share) * np.arange(1, len(h4) + 1) - 1e-9
    return int(true[is_threshold & allowed].max(initial=0))


def against_coloc(
    genomes: list[Pairs], found: pl.DataFrame, blocks: pl.DataFrame, susie_blocks: int
) -> str:
    """Block by block, since coloc.abf has one answer for each: the highest H4 of its pairs."""
    for name, setting in (("finecal", "estimated"), ("finecal, `--p12 5e-6`", "fixed")):
        best = found.filter(setting=setting).group_by(BLOCK).agg(pl.max("h4").alias(name))
        blocks = blocks.join(best, on=BLOCK, how="left")
    methods, rows, absent = ["finecal", "finecal, `--p12 5e-6`"], [], []
    for method in ("abf", "susie"):
        wanted = [
            g.split.genome if method == "abf" else susie_blocks * (not g.number) for g in genomes
        ]
        theirs = pl.concat(
            peer.highest_h4(made, method, count).with_columns(genome=made.number)
            for made, count in zip(genomes, wanted, strict=True)
        )
        if theirs.is_empty():
            absent.append(f"`coloc.{method}`")
            continue
        methods.append(f"`coloc.{method}`")
        blocks = blocks.join(theirs.rename({"h4": methods[-1]}), on=BLOCK)
        rows += [_compared(blocks, name) for name in methods]
    parts = [table(rows)] if rows else []
    if absent:
        parts.append(
            f"Not compared with {' or '.join(absent)}: no results are stored, and none were made. "
            f"That takes a full run, and R with coloc {peer.VERSION} and susieR {susie.VERSION}."
        )
    return "\n\n".join(parts)


def _compared(blocks: pl.DataFrame, method: str) -> dict[str, object]:
    h4, shares = blocks[method].fill_null(0).to_numpy(), blocks["shares"].to_numpy()
    ours, calls = blocks["finecal"].fill_null(0).to_numpy(), h4 > CALLED
    row = {"loci": len(blocks), "that share": int(shares.sum()), "method": method}
    row |= {"true calls at 0.8": int((calls & shares).sum()), "false": int((calls & ~shares).sum())}
    resamples = np.random.default_rng(0).integers(len(h4), size=(200, len(h4)))
    for share in FALSE_SHARES:
        gaps = [
            found_at(ours[at], shares[at], share) - found_at(h4[at], shares[at], share)
            for at in resamples
        ]
        error = f" ± {np.std(gaps):.0f}" * (method != "finecal")
        row[f"found with {share:.0%} false"] = f"{found_at(h4, shares, share)}{error}"
    return row
