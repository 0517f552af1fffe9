"""Li–Stephens imputation of a panel's haplotypes from each other, as an array study gets it."""

import numpy as np

from finecal.arrays import FloatArray, IntArray
from finecal.jit import kernel
from finecal.parallel import in_order
from finecal.simulate.mosaics import switch_rate

_MISCOPY = 1e-3
# At the model's own rate of switching, imputation is too sure of itself. At this multiple it is
# more accurate on 1000 Genomes haplotypes, and INFO matches the true r².
_SWITCHING = 8
_TARGETS_PER_TASK = 16


def impute_left_out(
    alleles: IntArray, targets: IntArray, typed: IntArray, morgans: FloatArray
) -> FloatArray:
    """Dosages for the `targets` rows from their `typed` sites, and other people's haplotypes."""
    by_variant = np.ascontiguousarray(alleles.T)
    distances = np.diff(morgans[typed], prepend=morgans[typed[0]])
    switches = np.maximum(
        -np.expm1(-_SWITCHING * switch_rate(len(alleles)) * distances), 1e-6
    ).astype(np.float32)
    # Each variant's place between typed sites, as a fractional index.
    along = morgans + 1e-12 * np.arange(len(morgans))
    places = np.interp(along, along[typed], np.arange(len(typed)))
    dosages = np.empty((len(targets), alleles.shape[1]), dtype=np.float32)

    def impute(start: int) -> None:
        rows = slice(start, start + _TARGETS_PER_TASK)
        _impute(by_variant, targets[rows], typed, switches, places, dosages[rows])

    list(in_order(impute, range(0, len(targets), _TARGETS_PER_TASK)))
    dosages[:, typed] = alleles[np.ix_(targets, typed)]
    return dosages


def info_score(dosages: FloatArray) -> FloatArray:
    """The variance of haplotypes' dosages, as a share of that of alleles so common."""
    frequency = dosages.mean(axis=0)
    return np.minimum(dosages.var(axis=0) / np.maximum(frequency * (1 - frequency), 1e-12), 1)


@kernel
def _step(
    message: FloatArray, site: IntArray, allele: int, switch: np.float32, person: int
) -> None:
    """Weigh the templates by one site's allele, then let them recombine, in place."""
    total = np.float32(0)
    message[2 * person] = message[2 * person + 1] = 0
    for h in range(len(message)):
        message[h] *= np.float32(1) if site[h] == allele else np.float32(_MISCOPY)
        total += message[h]
    stay, move = np.float32((1 - switch) / total), np.float32(switch / len(message))
    for h in range(len(message)):
        message[h] = stay * message[h] + move


@kernel
def _impute(
    by_variant: IntArray,
    targets: IntArray,
    typed: IntArray,
    switches: FloatArray,
    places: FloatArray,
    out: FloatArray,
) -> None:
    sites, haplotypes = len(typed), by_variant.shape[1]
    copied = np.empty((sites, haplotypes), dtype=np.float32)
    message = np.empty(haplotypes, dtype=np.float32)
    for number, target in enumerate(targets):
        person = target // 2
        message[:] = 1
        for s in range(sites):
            for h in range(haplotypes):
                copied[s, h] = message[h]
            site = by_variant[typed[s]]
            _step(message, site, site[target], switches[min(s + 1, sites - 1)], person)
        message[:] = 1
        for s in range(sites - 1, -1, -1):
            site, row = by_variant[typed[s]], copied[s]
            for h in range(haplotypes):
                row[h] *= message[h]
            _step(row, site, site[target], np.float32(0), person)
            _step(message, site, site[target], switches[s], person)
        for variant in range(len(places)):
            s = int(places[variant])
            left, right, share = (
                copied[s],
                copied[min(s + 1, sites - 1)],
                np.float32(places[variant] - s),
            )
            site, dosage = by_variant[variant], np.float32(0)
            for h in range(haplotypes):
                dosage += (left[h] + share * (right[h] - left[h])) * np.float32(site[h])
            out[number, variant] = min(dosage, np.float32(1))
