"""Every locus of a run, spread over the cores. One that fails does not sink the rest."""

import traceback
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from finecal.errors import InputError, counted, described, log
from finecal.finemap.locus import fine_map
from finecal.options.model import ModelOptions
from finecal.parallel import Budget, in_order
from finecal.pipeline.candidates import gather
from finecal.pipeline.context import Context
from finecal.pipeline.estimates import Estimates
from finecal.pipeline.gwas import Gwas
from finecal.pipeline.loci import Loci, check_size
from finecal.pipeline.tabulation import LocusRows, failed_rows, join_loci, locus_rows
from finecal.reference.annotations import prior_weights
from finecal.reference.panel import Panel
from finecal.regions import Region
from finecal.results.folder import Checkpoints

# Loci run side by side only while their genotypes stay under this many for each thread.
_GENOTYPES_PER_THREAD = 10**8


@dataclass(frozen=True, slots=True, eq=False)
class Fits:
    tables: Mapping[str, pl.DataFrame]
    failures: Mapping[str, str]
    """Why each locus that failed did."""
    tracebacks: Mapping[str, str]
    """For those failures that were bugs, and not bad input."""


def fit_loci(
    gwas: Gwas,
    panels: Sequence[Panel],
    loci: Loci,
    estimates: Estimates,
    options: ModelOptions,
    checkpoints: Checkpoints | None,
    context: Context,
) -> Fits:
    budget, regions = Budget(_GENOTYPES_PER_THREAD * context.threads), loci.regions
    samples = sum(panel.samples for panel in panels)
    resumed: list[int] = []
    errors: dict[int, Exception] = {}

    def locus(task: tuple[int, pl.DataFrame]) -> LocusRows:
        number, rows = task
        if checkpoints and (found := checkpoints.finished(number)):
            resumed.append(number)
            return found
        try:
            with budget.spend(len(rows) * samples):
                found = fit_locus(regions[number], rows, panels, estimates, options)
        except Exception as error:
            traceback.clear_frames(error.__traceback__)  # They hold the locus's genotypes.
            errors[number] = error
            return failed_rows(regions[number], rows)
        if checkpoints:
            checkpoints.keep(number, found)
        return found

    parts = []
    for found in in_order(locus, enumerate(gwas.rows(regions)), context.threads, ahead=8):
        parts.append(found)
        context.progress("Fine-mapping", len(parts), len(regions))
    if errors and len(errors) == len(regions):
        raise errors[0]
    if resumed:
        log.warning(f"Resumed after {counted(len(resumed), 'finished locus', 'finished loci')}.")
    failed = {str(regions[number]): errors[number] for number in sorted(errors)}
    bugs = {region: error for region, error in failed.items() if not isinstance(error, InputError)}
    return Fits(
        join_loci(parts),
        {region: described(error) for region, error in failed.items()},
        {region: "".join(traceback.format_exception(error)) for region, error in bugs.items()},
    )


def fit_locus(
    region: Region,
    rows: pl.DataFrame,
    panels: Sequence[Panel],
    estimates: Estimates,
    options: ModelOptions,
) -> LocusRows:
    check_size(region, len(rows))
    gathered = gather(rows, panels, prior_weights(rows, estimates.annotations), options.uneven)
    # A locus's seed comes from its place, so other loci and their order do not change it.
    seed = np.random.SeedSequence([options.seed, zlib.crc32(region.chrom.encode()), region.start])
    findings, flipped = fine_map(gathered.locus, options, estimates.trait, seed)
    return locus_rows(region, rows, gathered, findings, flipped)
