"""Every pair of overlapping signals on two sides, as the rows of one table."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from finecal.alleles import VARIANT, Alignment
from finecal.arrays import FloatArray
from finecal.coloc.builds import common_span, lifted, matched
from finecal.coloc.evidence import Evidence, Place, Side
from finecal.coloc.hypotheses import (
    SharingPrior,
    Sums,
    log_total,
    p12_needed,
    probabilities,
    sums_of,
)
from finecal.parallel import in_order
from finecal.reference.chain import Chain

_TEXT = "trait_1 trait_2 chrom id effect_allele other_allele top_1 top_2 locus_1 locus_2"
_KINDS = dict.fromkeys(f"{_TEXT} flags_1 flags_2".split(), pl.String())
_KINDS |= dict.fromkeys(("signal_1", "signal_2", "pos", "variants"), pl.Int64())  # type: ignore[arg-type]
HYPOTHESES = ("h0", "h1", "h2", "h3", "h4")
COLUMNS = pl.Schema(
    (name, pl.Boolean if name == "same_direction" else _KINDS.get(name, pl.Float64))
    for name in (
        *("signal_1", "signal_2", "trait_1", "trait_2", *HYPOTHESES, "same_direction"),
        *(*VARIANT, "pip", "z_1", "z_2", "p12", "p12_needed", "top_1", "top_2"),
        *("locus_1", "locus_2", "variants", "mass_compared", "flags_1", "flags_2"),
    )
)
# Loci are read so many at a time, which is about a million rows of evidence.
LOCI_AT_ONCE = 100
# A signal lies in a stretch if this much of its posterior does.
_INSIDE = 0.5

Places = tuple[Place, Place]


@dataclass(frozen=True, slots=True, eq=False)
class Compared:
    """Pairs of signals, before any prior."""

    rows: list[pl.DataFrame] = field(default_factory=list)
    sums: list[Sums] = field(default_factory=list)
    unmatched: list[Places] = field(default_factory=list)
    """Loci that overlap, but have hardly any variants in common."""


def overlapping(first: Side, second: Side, chain: Chain | None) -> list[Places]:
    """Each two loci that overlap, in the order of the first side's positions."""
    by_chromosome = defaultdict(list)
    for place in second.places:
        by_chromosome[place.region.chrom].append(place)
    ends = {
        chrom: np.array([(place.region.start, place.region.end) for place in places]).T
        for chrom, places in by_chromosome.items()
    }
    pairs = []
    for place in sorted(first.places, key=lambda place: place.region.order()):
        if (region := lifted(place.region, chain)) and region.chrom in ends:
            start, end = ends[region.chrom]
            near = np.flatnonzero((start <= region.end) & (end >= region.start))
            pairs += [(place, by_chromosome[region.chrom][number]) for number in near]
    return pairs


def compare(
    sides: Sequence[Side],
    pairs: Sequence[Places],
    chain: Chain | None,
    threads: int,
    progress: Callable[[int], None],
) -> Compared:
    compared, done = Compared(), 0
    for batch in _batches(pairs):
        first, second = (
            {evidence.place: evidence for evidence in side.read([*dict.fromkeys(places)])}
            for side, places in zip(sides, zip(*batch, strict=True), strict=True)
        )
        tasks = ((first[one], second[other]) for one, other in batch)
        rows = []
        results = in_order(lambda task: _compare(*task, chain), tasks, threads, ahead=8)
        for places, result in zip(batch, results, strict=True):
            if result is None:
                compared.unmatched.append(places)
            elif result[0]:
                rows += result[0]
                compared.sums.append(result[1])
        compared.rows.append(pl.DataFrame(rows, COLUMNS))
        progress(done := done + len(batch))
    return compared


def tabulate(compared: Compared, sums: Sums, prior: SharingPrior) -> pl.DataFrame:
    """The table of pairs, the likeliest to be shared first."""
    columns = dict(zip(HYPOTHESES, probabilities(sums, prior).T, strict=True))
    rows = pl.concat(compared.rows).with_columns(
        **columns, p12=pl.lit(prior.p12), p12_needed=p12_needed(sums, prior)
    )
    return rows.fill_nan(None).sort("h4", descending=True, maintain_order=True)


def _batches(pairs: Sequence[Places]) -> Iterator[Sequence[Places]]:
    start, seen = 0, set[tuple[int, Place]]()
    for number, places in enumerate(pairs):
        seen.update(enumerate(places))
        if len(seen) >= LOCI_AT_ONCE or number == len(pairs) - 1:
            yield pairs[start : number + 1]
            start, seen = number + 1, set()


def _compare(
    first: Evidence, second: Evidence, chain: Chain | None
) -> tuple[list[dict[str, object]], Sums] | None:
    """Two loci's pairs of signals. None if the loci have hardly any variants in common."""
    sides = first, second
    tables = chain.lift(first.variants) if chain else first.variants, second.variants
    if not tables[0]["pos"].count():
        return None
    start, end = common_span(*tables)
    pips = [np.exp(side.lbf - log_total(side.lbf)[:, None]) for side in sides]
    # A variant that does not lift has no place, and so is not outside.
    inside = [
        pip @ table["pos"].is_between(start, end).fill_null(True).to_numpy() >= _INSIDE
        for pip, table in zip(pips, tables, strict=True)
    ]
    wanted = np.outer(*inside) & (start <= end)
    if not wanted.any():
        return [], Sums(*np.empty((4, 0)))
    if not (pairs := matched(*tables)):
        return None
    common = pairs.rows, pairs.targets
    lbf = [side.lbf[:, own] for side, own in zip(sides, common, strict=True)]
    sums = sums_of(lbf, [side.r[:, own] for side, own in zip(sides, common, strict=True)])
    masses = [pip[:, own].sum(axis=1) for pip, own in zip(pips, common, strict=True)]
    rows = []
    for one, other in zip(*np.nonzero(wanted), strict=True):
        row = _shared_variant(first, one, second, other, pairs, lbf[0][one] + lbf[1][other])
        row["variants"] = len(pairs.rows)
        row["mass_compared"] = min(masses[0][one], masses[1][other], 1.0)
        for end_, side, signal in (
            (1, first, first.signals[one]),
            (2, second, second.signals[other]),
        ):
            row[f"signal_{end_}"], row[f"trait_{end_}"] = signal.number, side.place.trait
            row[f"top_{end_}"], row[f"flags_{end_}"] = signal.top, signal.flags
            row[f"locus_{end_}"] = str(side.place.region)
        rows.append(row)
    return rows, sums.take(wanted.ravel())


def _shared_variant(
    first: Evidence, one: int, second: Evidence, other: int, pairs: Alignment, joint: FloatArray
) -> dict[str, object]:
    """The likeliest shared cause, by the allele that raises the first trait; and the direction."""
    best = int(joint.argmax())
    ours, theirs = int(pairs.rows[best]), int(pairs.targets[best])
    row: dict[str, object] = first.variants.row(ours, named=True)
    row["id"] = row["id"] or second.variants["id"][theirs]
    turn = first.direction[one, ours] or 1
    if turn < 0:
        row["effect_allele"], row["other_allele"] = row["other_allele"], row["effect_allele"]
    signs = pairs.signs * pairs.settled
    # Where the best variant's sign is not known on both sides, the next best speak for it.
    votes = first.direction[one, pairs.rows] * second.direction[other, pairs.targets] * signs
    if len(voters := np.flatnonzero(votes)):
        row["same_direction"] = bool(
            np.exp(joint[voters] - joint[voters].max()) @ votes[voters] > 0
        )
    return row | {
        "pip": float(np.exp(joint[best] - log_total(joint))),
        "z_1": float(first.z[one, ours] * turn),
        "z_2": float(second.z[other, theirs] * turn * (signs[best] or np.nan)),
    }
