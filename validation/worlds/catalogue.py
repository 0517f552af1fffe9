"""The worlds. Each has enough blocks for a little over 1,000 signals in the `report` split."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from numpy.random import Generator

from validation.worlds.genotypes import PEOPLE, Region
from validation.worlds.panels import Panel
from validation.worlds.people import Disease, Imputed, Qtl
from validation.worlds.summaries import AFRICANS, EUROPEANS, Gwas, TwoAncestries, UnevenMeta
from validation.worlds.traits import Architecture, Draws

FEW, SOME, MANY = Architecture(0.7, 45), Architecture(3.5, 16), Architecture(12, 6)
STRONG = Architecture(3, 900)
# Regression on people is slow, so more of these blocks are made to have a signal.
DENSE, DENSER = Architecture(3.5, 45), Architecture(5, 45)

EUROPEAN, AFRICAN = Panel(PEOPLE["european panel"]), Panel(PEOPLE["african panel"])
DONORS = EUROPEANS[:1000]


class Study(Protocol):
    @property
    def n(self) -> int: ...

    def __call__(self, region: Region, draws: int, rng: Generator) -> Draws: ...


@dataclass(frozen=True, slots=True)
class World:
    name: str
    description: str
    study: Study
    blocks: int
    panels: tuple[Panel, ...] = (EUROPEAN,)
    alone: bool = False
    """Each block is a file of its own, and is kept only if it has a significant variant."""
    options: Mapping[str, object] = field(default_factory=dict)


_WORLDS = [
    World("few", "clean, with few causes", Gwas(FEW), 4400),
    World("some", "clean, with some causes", Gwas(SOME), 2000),
    World("many", "clean, with many causes", Gwas(MANY), 1300),
    World("strong", "strong loci", Gwas(STRONG, n=2_000_000), 560),
    World("missing", "the file lacks 15% of variants", Gwas(SOME, lacks=0.15), 2000),
    World("hapmap", "400 common variants tested per Mb", Gwas(SOME, tested_per_mb=400), 2700),
    World(
        "bad_rows",
        "a wild row and a flipped sign in three loci of ten",
        Gwas(SOME, corrupted_loci=0.3),
        2000,
    ),
    World("inflated", "every χ² is inflated by half", Gwas(SOME, inflation=1.5), 1700),
    World("african", "an African study and panel", Gwas(SOME, (AFRICANS,)), 2000, (AFRICAN,)),
    World(
        "mixed",
        "a fifth of the study is African, and the panel European",
        Gwas(SOME, (EUROPEANS[:4000], AFRICANS[:1000])),
        2600,
    ),
    World(
        "two_ancestries",
        "two files and two panels; effects correlate at 0.8",
        TwoAncestries(SOME),
        2100,
        (EUROPEAN, AFRICAN),
    ),
    World(
        "thin_panel",
        "the panel lacks 20% of variants",
        Gwas(SOME),
        2000,
        (Panel(EUROPEAN.people, lacks=0.2),),
    ),
    World("small_panel", "a panel of 100", Gwas(SOME), 2000, (Panel(EUROPEAN.people[:100]),)),
    World("uneven_n", "four cohorts pooled, with uneven N and no N column", UnevenMeta(SOME), 2000),
    World("imputed", "imputed dosages, through PLINK 2", Imputed(DENSE), 1000),
    World("disease", "5% of people are cases, through PLINK 2", Disease(DENSER), 740),
    World(
        "qtl",
        "1,000 people's own genotypes; causes explain 30% or 60%, and 3%",
        Qtl(DONORS),
        460,
        (Panel(DONORS),),
        alone=True,
        options={"in_sample": True},
    ),
    World("one_region", "one region alone, as a file", Gwas(SOME), 1600, alone=True),
]
WORLDS = {world.name: world for world in _WORLDS}
