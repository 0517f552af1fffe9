"""What the loci's model learns from the rest of the file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from finecal.arrays import FloatArray
from finecal.finemap.background import estimate_background, ld_scores
from finecal.finemap.enrichment import Tally, estimate_folds
from finecal.finemap.locus import Trait, trusted_signals
from finecal.options.model import ModelOptions
from finecal.parallel import in_order
from finecal.pipeline.candidates import gather
from finecal.pipeline.context import Context
from finecal.pipeline.gwas import Gwas
from finecal.pipeline.loci import MOST_VARIANTS, Loci
from finecal.pipeline.survey import Survey
from finecal.reference.annotations import Annotation, note_unused, prior_weights
from finecal.reference.panel import Panel
from finecal.sumstats.complete import z_size


@dataclass(frozen=True, slots=True, eq=False)
class Estimates:
    trait: Trait
    annotations: Sequence[Annotation]
    """Each with its fold."""

    def record(self) -> dict[str, object]:
        annotations = [annotation.record() for annotation in self.annotations]
        return {"background": self.trait.background, "annotations": annotations}


def estimate(
    gwas: Gwas,
    panels: Sequence[Panel],
    loci: Loci,
    survey: Survey,
    annotations: Sequence[Annotation],
    options: ModelOptions,
    context: Context,
) -> Estimates:
    def scores(rows: pl.DataFrame) -> FloatArray:
        return ld_scores(z_size(rows), panels[0].match(rows).ld)

    windows = list(in_order(scores, gwas.rows(loci.windows), context.threads))
    extent = survey.discovery.extent
    trait = Trait(
        effects=survey.discovery.mixture,
        background=estimate_background(windows, survey.mean_chi2),
        top_hits=extent.top_hits and not extent.region,
    )
    note_unused(annotations, loci.regions, context.notes)
    unknown = [annotation for annotation in annotations if annotation.fold is None]
    if not unknown:
        return Estimates(trait, annotations)

    def tally(rows: pl.DataFrame) -> list[Tally]:
        if len(rows) > MOST_VARIANTS:
            return []
        locus = gather(rows, panels, prior_weights(rows, annotations), options.uneven).locus
        annotated = np.column_stack([annotation.regions.holds(rows) for annotation in unknown])
        signals = trusted_signals(locus, options)[0]
        return [Tally.of(annotated, signal.pip, signal.weights) for signal in signals]

    by_locus = in_order(tally, gwas.rows(loci.regions), context.threads)
    folds = estimate_folds([one for locus in by_locus for one in locus], len(unknown)).tolist()
    fitted = {}
    for annotation, (fold, low, high) in zip(unknown, folds, strict=True):
        fitted[annotation] = replace(annotation, fold=fold, interval=(low, high))
        context.notes.add(f"{annotation.path}: enrichment is {fold:.1f} ({low:.1f} to {high:.1f}).")
    return Estimates(trait, [fitted.get(annotation, annotation) for annotation in annotations])
