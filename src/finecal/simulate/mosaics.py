"""New haplotypes as recombining mosaics of a panel's own (Li and Stephens 2003)."""

from dataclasses import dataclass

import numpy as np

from finecal.arrays import FloatArray, IntArray, Rows
from finecal.jit import kernel

EFFECTIVE_SIZE = 11_418
"""The effective population size of Europeans, as HapMap estimated it."""


def switch_rate(founders: int) -> float:
    """Changes of template per morgan. More founders hold longer matches."""
    return 4 * EFFECTIVE_SIZE / founders


@dataclass(frozen=True, slots=True, eq=False)
class Mosaics:
    """Which founder each stretch of some people's haplotypes copies: people × 2 × stretches."""

    ends: IntArray
    founders: IntArray

    @classmethod
    def draw(
        cls, people: int, founders: int, morgans: FloatArray, rng: np.random.Generator
    ) -> "Mosaics":
        switches = rng.poisson(switch_rate(founders) * np.ptp(morgans), (people, 2))
        shape = (people, 2, switches.max() + 1)
        ends = np.full(shape, len(morgans))
        used = np.arange(shape[2]) < switches[..., None]
        ends[used] = morgans.searchsorted(rng.uniform(morgans[0], morgans[-1], used.sum()))
        return cls(np.sort(ends), rng.integers(founders, size=shape))

    def __getitem__(self, people: Rows) -> "Mosaics":
        return Mosaics(self.ends[people], self.founders[people])

    def at(self, alleles: IntArray, variants: IntArray) -> IntArray:
        """Genotypes at a few variants, people × variants."""
        stretch = (self.ends[..., None] <= variants).sum(axis=2)
        return alleles[np.take_along_axis(self.founders, stretch, axis=2), variants].sum(axis=1)

    def genotypes(self, alleles: IntArray) -> IntArray:
        """Each person's two haplotypes added, people × variants."""
        genotypes = np.zeros((len(self.ends), alleles.shape[1]), dtype=np.uint8)
        _add_stretches(alleles, self.ends, self.founders, genotypes)
        return genotypes


@kernel
def _add_stretches(
    alleles: IntArray, ends: IntArray, founders: IntArray, genotypes: IntArray
) -> None:
    for person in range(len(ends)):
        for copy in range(2):
            start = 0
            for stretch in range(ends.shape[2]):
                end = ends[person, copy, stretch]
                source = alleles[founders[person, copy, stretch], start:end]
                target = genotypes[person, start:end]
                for i in range(len(target)):
                    target[i] += source[i]
                start = end
