"""Every locus of a run, spread over the cores. One that fails does not sink the rest."""

import traceback
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from finecal.effects.discovery import Discovery
from finecal.errors import InputError, counted, described, log
from finecal.finemap.fit import fine_map
from finecal.finemap.model.prior import Prior
from finecal.options.model import ModelOptions
from finecal.pipeline.candidates import Candidates
from finecal.pipeline.context import Context
from finecal.pipeline.panel_fit import PANEL_FIT, panel_fits
from finecal.pipeline.scene import Scene
from finecal.pipeline.tabulation import Tables, failed_tables, join_loci, locus_tables
from finecal.pipeline.verdicts import judge
from finecal.regions import Region
from finecal.results.folder import Checkpoints

_PANEL_FITS = pl.Schema([("locus", pl.String()), ("study", pl.Int64()), *PANEL_FIT.items()])


@dataclass(frozen=True, slots=True, eq=False)
class Fits:
    tables: Mapping[str, pl.DataFrame]
    panels: pl.DataFrame
    """How each study's panel fitted at each locus."""
    failures: Mapping[str, str]
    """Why each locus that failed did."""
    tracebacks: Mapping[str, str]
    """For those failures that were bugs, and not bad input."""


def fit_loci(
    scene: Scene,
    regions: Sequence[Region],
    prior: Prior,
    discovery: Discovery,
    checkpoints: Checkpoints | None,
    context: Context,
) -> Fits:
    numbers = {region: number for number, region in enumerate(regions)}
    resumed: list[int] = []
    errors: dict[int, Exception] = {}
    fit = partial(fit_locus, prior, scene.options.model, discovery.summary(), scene.gwas.human)

    def locus(region: Region, rows: pl.DataFrame) -> Tables:
        number = numbers[region]
        if checkpoints and (found := checkpoints.finished(number)):
            resumed.append(number)
            return found
        try:
            found = scene.visit(partial(fit, region), region, rows)
        except Exception as error:
            traceback.clear_frames(error.__traceback__)  # They hold the locus's genotypes.
            errors[number] = error
            return failed_tables(region, rows)
        if checkpoints:
            checkpoints.keep(number, found)
        return found

    parts = []
    for found in scene.each(locus, regions, context.threads):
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
        pl.concat(
            [_PANEL_FITS.to_frame(), *(part["panels"] for part in parts if "panels" in part)]
        ),
        {region: described(error) for region, error in failed.items()},
        {region: "".join(traceback.format_exception(error)) for region, error in bugs.items()},
    )


def fit_locus(
    prior: Prior,
    model: ModelOptions,
    discovery: Discovery,
    human: bool,
    region: Region,
    candidates: Candidates,
) -> Tables:
    # A locus's seed comes from its place, so other loci and their order do not change it.
    rng = np.random.default_rng([model.seed, zlib.crc32(region.chrom.encode()), region.start])
    fit = fine_map(candidates.locus, prior, model, rng)
    verdicts = [judge(candidates, fit, each, discovery, human) for each in fit.findings]
    fits = enumerate(panel_fits(candidates, fit))
    panels = [{"locus": str(region), "study": number, **own} for number, own in fits]
    tables = locus_tables(region, candidates, fit, verdicts)
    return tables | {"panels": pl.DataFrame(panels, _PANEL_FITS)}
