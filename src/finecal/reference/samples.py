"""Which of a panel's people to use."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from finecal.arrays import IntArray
from finecal.errors import InputError, Notes, listed, require
from finecal.io.files import Input, PathLike

# A column with more values than this names people, not populations.
_MOST_POPULATIONS = 200


@dataclass(frozen=True, slots=True, eq=False)
class Group:
    """People whose genotypes are centred together, and their share of the study."""

    samples: IntArray
    share: float


def choose_samples(
    name: str,
    samples: list[str],
    keep: PathLike | None,
    panel: PathLike | None,
    population: str | None,
    notes: Notes,
) -> list[Group]:
    chosen = np.arange(len(samples))
    if keep:
        rows, found = _listed_samples(keep, name, samples)
        chosen = np.unique(found[found >= 0])
        if (absent := np.count_nonzero(found[1:] < 0)) > 0:
            notes.add(f"{keep}: {absent:,} of its {len(rows):,} samples are not in {name}.")
    require(
        panel or not population, "`population` needs `panel`, a file of samples and populations."
    )
    groups = _populations(panel, population, name, samples, chosen) if panel else [Group(chosen, 1)]
    require(
        min(len(group.samples) for group in groups) > 1, f"{name}: LD needs more than one sample."
    )
    return groups


def parse_mix(text: str) -> dict[str, float | None]:
    """`EUR:0.7,EAS:0.3` as shares that sum to 1. Without numbers, the shares are None."""
    parts = [part.strip().partition(":") for part in text.split(",")]
    if not any(colon for _, colon, _ in parts):
        return {name: None for name, _, _ in parts}
    try:
        shares = {name.strip(): float(share.removesuffix("%")) for name, _, share in parts}
    except ValueError:
        shares = {}
    require(
        shares and all(0 < share < np.inf for share in shares.values()),
        f"{text!r} is not a mix of populations. Write it as EUR:0.7,EAS:0.3.",
    )
    return {name: share / sum(shares.values()) for name, share in shares.items()}


def _populations(
    panel: PathLike, population: str | None, name: str, samples: list[str], chosen: IntArray
) -> list[Group]:
    rows, found = _listed_samples(panel, name, samples)
    people: dict[str, set[int]] = {}
    for row, sample, usable in zip(rows, found, np.isin(found, chosen), strict=True):
        for label in row if usable else ():
            people.setdefault(label.upper(), set()).add(sample)
    available = sorted(label for label, members in people.items() if len(members) > 1 and label)
    offer = f"Available in {name}: {listed(available, _MOST_POPULATIONS)}."
    require(population, f"{panel}: choose its samples with `population`. {offer}")
    mix = parse_mix(population or "")
    for label in mix:
        if label.upper() not in available:
            raise InputError(f"{panel}: there is no population {label}. {offer}")
    members = [np.array(sorted(people[label.upper()])) for label in mix]
    total = sum(map(len, members))
    return [
        Group(m, share or len(m) / total) for m, share in zip(members, mix.values(), strict=True)
    ]


def _listed_samples(
    path: PathLike, name: str, samples: list[str]
) -> tuple[list[list[str]], IntArray]:
    """A file's rows, and each one's sample in the panel, or −1. A header is such a row."""
    lines = (line.strip() for line in Input(path).lines())
    rows = [[cell.strip('"') for cell in re.split(r"[\s,;]+", line)] for line in lines if line]
    number = {sample: place for place, sample in enumerate(samples)}
    # The ID may be the second column (after a family's), both joined, or any other column.
    readings = [[row[1:2] for row in rows], [row[:2] for row in rows]]
    readings += [[row[column : column + 1] for row in rows] for column in (0, 2, 3)]
    matches = [
        np.array([number.get("_".join(cells), -1) for cells in ids], dtype=int) for ids in readings
    ]
    found = max(matches, key=lambda match: len(np.unique(match[match >= 0])))
    require(
        (found >= 0).any(),
        f"{path}: none of its samples is in {name}, whose IDs look like {listed(samples, 3)}.",
    )
    return rows, found


def everyone(groups: Sequence[Group]) -> IntArray:
    return np.unique(np.concatenate([group.samples for group in groups]))
