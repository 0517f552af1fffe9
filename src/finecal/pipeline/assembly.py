"""The last step of a run: its tables, its record, and what the user should know of its limits."""

from collections.abc import Sequence

import polars as pl

from finecal.effects.correct import describe_default
from finecal.errors import Notes, naming
from finecal.options.run import RunOptions
from finecal.pipeline.context import Context
from finecal.pipeline.estimates import Estimates
from finecal.pipeline.fitting import Fits
from finecal.pipeline.gwas import Gwas
from finecal.pipeline.inputs import Inputs
from finecal.pipeline.loci import Loci
from finecal.pipeline.panel_fit import note_mismatches, typical_fit
from finecal.pipeline.result import Result
from finecal.pipeline.studies import studies_table
from finecal.pipeline.survey import Survey
from finecal.reference.genes import genes_in, with_nearest_genes
from finecal.reference.panel import Panel
from finecal.regions import Region, RegionSet
from finecal.results.derived import with_derived
from finecal.results.provenance import Record, fingerprint, provenance
from finecal.results.shortlist import ranked

# In fewer people, the error in LD beside a signal with z of 10 is more than the noise itself.
_SMALL_PANEL = 100


def describe_run(
    options: RunOptions,
    inputs: Inputs,
    gwas: Gwas,
    panels: Sequence[Panel],
    survey: Survey,
    estimates: Estimates,
) -> Record:
    """All that is known of a run before its loci are fitted."""
    return provenance(options, inputs.files()) | {
        "sumstats": [reading.record() for reading in gwas.readings],
        "pooling": gwas.pooling and gwas.pooling.record(),
        "panels": [{"file": p.name, "samples": p.samples} for p in dict.fromkeys(panels)],
        "estimates": survey.record() | estimates.record(),
    }


def fingerprint_of(record: Record, inputs: Inputs, gwas: Gwas, loci: Loci) -> str:
    return fingerprint([record, list(map(str, loci.regions))], inputs.files(), gwas.store.batches())


def assemble(
    record: Record,
    fits: Fits,
    gwas: Gwas,
    loci: Loci,
    survey: Survey,
    inputs: Inputs,
    options: RunOptions,
    context: Context,
) -> Result:
    notes = context.notes
    tables = dict(fits.tables) | {
        "excluded": _with_rejected(fits.tables["excluded"], gwas, loci.regions),
        "signals": with_nearest_genes(fits.tables["signals"], inputs.genes),
        "shortlist": ranked(fits.tables["shortlist"]),
        "studies": studies_table(fits.tables["signals"], gwas),
        "manhattan": survey.manhattan,
        "qq": survey.qq,
        "genes": genes_in(RegionSet(loci.regions), inputs.genes),
    }
    for region, reason in fits.failures.items():
        notes.add(f"Locus {region} failed: {reason}")
    if not loci.regions:
        notes.add(
            f"No variant has p < {options.model.alpha:g}, so there is no locus. Try `region`."
        )
    else:
        if not inputs.panels:
            describe_default(survey.discovery, notes)
        tables |= _without_doubtful_alleles(tables, gwas, notes)
        if not inputs.panels:
            notes.add(
                "With an LD panel (`ld`), finecal would also separate signals, check coverage "
                "and adjust the sets."
            )
    record = record | {
        "panels": _with_fits(record["panels"], fits.panels, inputs.panels, notes),
        "counts": {
            "variants": len(gwas.light),
            "significant": len(survey.significant),
            "loci": len(loci.regions),
            "signals": len(tables["signals"]),
        },
        "excluded": dict(tables["excluded"]["reason"].value_counts().sort("reason").rows()),
        "failures": dict(fits.failures),
        "tracebacks": dict(fits.tracebacks),
        "notes": list(notes),
    }
    return with_derived(Result.of(tables, record))


def _with_fits(
    described: Sequence[Record], fits: pl.DataFrame, panels: Sequence[Panel], notes: Notes
) -> list[Record]:
    """Each panel's record, with how it fitted the loci. The user is told where it did not."""
    note_mismatches(fits, "locus", "at", notes)
    records = []
    for record, panel in zip(described, dict.fromkeys(panels), strict=True):
        own = fits.filter(pl.col("study").is_in([k for k, p in enumerate(panels) if p is panel]))
        records.append(record | typical_fit(own))
        worth = records[-1]["effective_samples"]
        if worth and worth < record["samples"] / 2:
            notes.add(
                f"{record['file']} fits the study only as a panel of about {worth:,} people would. "
                "Sets were widened to allow for that."
            )
        elif worth and worth < _SMALL_PANEL:
            notes.add(
                f"{record['file']}: a panel of {worth} people is too small to separate signals "
                "well, so one that lies beside a stronger signal may be missed."
            )
    return records


def _with_rejected(excluded: pl.DataFrame, gwas: Gwas, loci: Sequence[Region]) -> pl.DataFrame:
    """Add the rows inside loci that the reader left out."""
    stores = [reading.rejected for reading in gwas.readings if reading.rejected.parts]
    rejected = [
        store.within(RegionSet(loci)).select("chrom", "pos", "id", "reason") for store in stores
    ]
    order = pl.col("chrom").cast(pl.Enum(dict.fromkeys(region.chrom for region in loci).keys()))
    return pl.concat([excluded, *rejected], how="diagonal").sort(order, "pos", "id", "reason")


def _without_doubtful_alleles(
    tables: dict[str, pl.DataFrame], gwas: Gwas, notes: Notes
) -> dict[str, pl.DataFrame]:
    """The tables that change, if the file does not settle which allele its effects are for."""
    if doubt := gwas.readings[0].layout.doubt:
        notes.add(f"{doubt} The sets do not depend on it. Until then, alleles are NA.")
        unnamed = dict.fromkeys(("effect_allele", "other_allele"), pl.lit(None, pl.String))
        named = ("signals", "variants", "shortlist")
        return {name: tables[name].with_columns(**unnamed) for name in named}
    if tables["signals"]["beta"].count() and not tables["signals"]["effect_allele"].count():
        notes.add(
            f"{gwas.name}: no column says which allele the effects are for. Name it with "
            f"{naming(effect_allele='NAME')}."
        )
    return {}
