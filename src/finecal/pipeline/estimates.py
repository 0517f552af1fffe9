"""What the loci's model learns from the whole file: the prior, and annotations' folds."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from finecal.errors import InputError
from finecal.finemap.enrichment import Tally, estimate_folds
from finecal.finemap.fit import fine_map, prior_for
from finecal.finemap.model.learning import BUILT_IN_MEGABASES, Example, example_of, learn
from finecal.finemap.model.prior import Prior
from finecal.options.model import ModelOptions
from finecal.pipeline.candidates import Candidates
from finecal.pipeline.context import Context
from finecal.pipeline.loci import Loci
from finecal.pipeline.scene import Scene
from finecal.pipeline.survey import Survey
from finecal.reference.annotations import Annotation, note_unused
from finecal.reference.windows import fixed_sample
from finecal.regions import Region, RegionSet


@dataclass(frozen=True, slots=True, eq=False)
class Estimates:
    prior: Prior
    annotations: Sequence[Annotation]
    """Each with its fold."""

    def record(self) -> dict[str, object]:
        annotations = [annotation.record() for annotation in self.annotations]
        return {"prior": self.prior.record(), "annotations": annotations}


def estimate(scene: Scene, loci: Loci, survey: Survey, context: Context) -> Estimates:
    prior = prior_for(scene.options.model)
    if scene.panels and loci.regions and not survey.discovery.extent.cut:
        context.progress("Learning the prior", 0, None)
        prior = _learned(scene, loci, prior, context.threads)
    note_unused(scene.annotations, loci.regions, context.notes)
    return Estimates(prior, _with_folds(scene, loci, prior, context))


def _learned(scene: Scene, loci: Loci, built_in: Prior, threads: int) -> Prior:
    """Loci were selected, so they teach the prior only together with the rest of the file."""
    gwas, model = scene.gwas, scene.options.model
    windows = loci.windows if all(panel.source.teaches_prior for panel in scene.panels) else []
    inside = gwas.store.count(RegionSet(loci.regions))
    outside = len(gwas.light) - inside
    chosen = [*fixed_sample(loci.regions), *windows]
    length = sum(region.end - region.start for region in chosen) / 1e6
    if length < BUILT_IN_MEGABASES or (outside > inside and not windows):
        return built_in

    def example(region: Region, rows: pl.DataFrame) -> tuple[Example, int] | None:
        with suppress(InputError):  # A locus will report it, and a window does not matter.
            work = partial(_example, len(rows), model, region not in windows)
            if found := scene.visit(work, region, rows):
                return found, len(rows)
        return None

    found = zip(chosen, scene.each(example, chosen, threads), strict=True)
    usable = [(region in windows, *pair) for region, pair in found if pair]
    seen = [sum(count for quiet, _, count in usable if quiet == kind) for kind in (False, True)]
    if not usable or (outside > inside and not seen[True]):
        return built_in
    stands_for = np.array([(outside if quiet else inside) / seen[quiet] for quiet, _, _ in usable])
    return learn([example for _, example, _ in usable], stands_for, built_in, threads)


def _example(
    variants: int, model: ModelOptions, selected: bool, candidates: Candidates
) -> Example | None:
    return example_of(candidates.locus, variants, model, selected=selected)


def _with_folds(scene: Scene, loci: Loci, prior: Prior, context: Context) -> Sequence[Annotation]:
    unknown = [annotation for annotation in scene.annotations if annotation.fold is None]
    if not unknown:
        return scene.annotations
    model = replace(scene.options.model, coverage_model="selection", replicates=100)

    def tally(region: Region, rows: pl.DataFrame) -> list[Tally]:
        with suppress(InputError):  # The locus will report it.
            near = [annotation.regions.near(region) for annotation in unknown]
            return scene.visit(partial(_tallies, near, prior, model), region, rows)
        return []

    tallies = [one for locus in scene.each(tally, loci.regions, context.threads) for one in locus]
    fitted = {}
    for annotation, row in zip(unknown, estimate_folds(tallies, len(unknown)), strict=True):
        fold, low, high = row.tolist()
        fitted[annotation] = replace(annotation, fold=fold, interval=(low, high))
        context.notes.add(f"{annotation.path}: enrichment is {fold:.1f} ({low:.1f} to {high:.1f}).")
    return [fitted.get(annotation, annotation) for annotation in scene.annotations]


def _tallies(
    annotations: Sequence[RegionSet], prior: Prior, model: ModelOptions, candidates: Candidates
) -> list[Tally]:
    annotated = np.column_stack([regions.holds(candidates.table) for regions in annotations])
    findings = fine_map(candidates.locus, prior, model, np.random.default_rng(0)).findings
    return [Tally.of(annotated, finding.pip, candidates.locus.weights) for finding in findings]
