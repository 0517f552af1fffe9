"""Opening what `ld` names, public or the user's own, on the GWAS's build where that is known."""

from pathlib import Path

from finecal.errors import Notes, require
from finecal.options.names import reference_named
from finecal.options.panel import PanelOptions
from finecal.reference.chain import read_chain
from finecal.reference.lifted import Lifted
from finecal.reference.opening import open_source
from finecal.reference.remote.builds import on_build
from finecal.reference.remote.cache import Downloads
from finecal.reference.remote.named import Named
from finecal.reference.remote.thousand_genomes import ThousandGenomes
from finecal.reference.remote.uk_biobank import UkBiobank
from finecal.reference.source import Source
from finecal.regions import HUMAN, Species


def open_named(options: PanelOptions, notes: Notes, downloads: Downloads) -> Named | None:
    if not (reference := reference_named("ld", options.ld)):
        return None
    for name in ("ld_variants", "ld_samples", "ld_signs"):
        require(not getattr(options, name), f"{options.ld} needs no `{name}`.")
    return (UkBiobank if reference == "ukb" else ThousandGenomes)(options, notes, downloads)


def open_reference(
    options: PanelOptions,
    build: str | None,
    notes: Notes,
    threads: int,
    downloads: Downloads,
    species: Species = HUMAN,
) -> Source:
    chain = read_chain(options.chain, species) if options.chain else None
    named = open_named(options, notes, downloads)
    source = named or open_source(options, notes, threads, species)
    if chain:
        return Lifted(source, chain, Path(chain.name))
    return on_build(named, build) if named and build else source
