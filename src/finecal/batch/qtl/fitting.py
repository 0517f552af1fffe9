"""The prior that the traits share, and the reported traits fine-mapped under it, block by block."""

import traceback
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np
import polars as pl

from finecal.batch.cluster import cluster
from finecal.batch.qtl.scene import Job, Trait
from finecal.batch.qtl.screening import Screened
from finecal.batch.qtl.shelf import Block, restricted
from finecal.effects.built_in import BUILT_IN
from finecal.effects.discovery import Discovery
from finecal.effects.extent import Extent
from finecal.errors import InputError, Notes, counted, described, log
from finecal.finemap.fit import fine_map
from finecal.finemap.model.learning import BUILT_IN_MEGABASES, Example, example_of, learn
from finecal.finemap.model.prior import Prior
from finecal.finemap.sampling import systematic_sample
from finecal.io.files import replacing
from finecal.normal import critical_z
from finecal.parallel import in_order, one_blas_thread
from finecal.pipeline.context import Context
from finecal.pipeline.panel_fit import PANEL_FIT, panel_fits
from finecal.pipeline.tabulation import Tables, join_loci, locus_tables
from finecal.pipeline.verdicts import judge
from finecal.reference.panel import Panel
from finecal.results.folder import Checkpoints
from finecal.results.schema import PLOTS

# For a trait that has a cause. The smallest effects are left out, since they are as good as none.
_BUILT_IN = Prior(Prior().rates[1:], Prior().variances[1:], empty=1e-9)
# So many traits give the number of causes in each to within about a tenth.
_EXAMPLES = 60
# A task on a cluster opens the panel for itself, which so many blocks repay.
_BLOCKS_PER_TASK = 4
_ONE_REGION = Extent(cut=0, places=1, region=True, top_hits=False, ragged=False, clump=1)
FITS = pl.Schema(
    [
        ("trait", pl.String()), ("signals", pl.Int64()), ("error", pl.String()),
        ("traceback", pl.String()), ("freedom", pl.Float64()), *PANEL_FIT.items(),
    ]
)  # fmt: skip


def learn_prior(job: Job, blocks: Sequence[Block], screened: Screened, context: Context) -> Prior:
    """From traits drawn as often as they are likely to have a signal, and taken to have one."""
    traits, prior = screened.traits, _BUILT_IN
    likely = traits["probability"].to_numpy()
    if likely.sum() >= BUILT_IN_MEGABASES and traits["reported"].any():
        context.progress("Learning the prior", 0, None)
        chances = np.minimum(likely * _EXAMPLES / likely.sum(), 1)
        drawn = systematic_sample(chances)
        counts = pl.Series("stands_for", likely[drawn] / chances[drawn])
        chosen = restricted(blocks, traits.filter(drawn).select("trait", counts))
        panel = job.panel(chosen, context)

        def examples(block: Block) -> list[tuple[Example, float]]:
            each = zip(job.traits(block, panel), block.traits["stands_for"], strict=True)
            return [(found, count) for trait, count in each if (found := _example(trait))]

        if pairs := [pair for own in in_order(examples, chosen, context.threads) for pair in own]:
            found, weights = zip(*pairs, strict=True)
            prior = learn(found, np.array(weights), prior, context.threads)
    return replace(prior, empty=1 - screened.fitted.share)


def _example(trait: Trait) -> Example | None:
    with suppress(InputError):  # If the trait is reported, its own fit will say why.
        locus = trait.candidates()[0].locus
        return example_of(locus, len(trait.rows), trait.job.options.model, selected=True)
    return None


@dataclass(frozen=True, slots=True, eq=False)
class Fitter:
    """Fits blocks into `checkpoints`. Their signals are numbered from 1 in each block."""

    job: Job
    prior: Prior
    checkpoints: Checkpoints

    def evidence(self, block: Block) -> Path:
        return self.checkpoints.path / f"{block.number}.parquet"

    def fit(self, blocks: Sequence[Block], scheduler: str | None, context: Context) -> None:
        waiting = [block for block in blocks if not self._is_finished(block)]
        total = sum(len(block.traits) for block in blocks)
        if done := total - sum(len(block.traits) for block in waiting):
            log.warning(f"Resumed after {counted(done, 'finished trait')}.")
        chromosomes = [[*own] for _, own in groupby(waiting, lambda block: block.region.chrom)]
        counts: Iterator[int]
        if scheduler is None:
            counts = (count for own in chromosomes for count in self._neighbours(own, context))
        else:
            counts = self._on_cluster(chromosomes, scheduler, context)
        for count in counts:
            done += count
            context.progress("Fine-mapping", done, total)

    def _is_finished(self, block: Block) -> bool:
        found = self.checkpoints.finished(block.number)
        return found is not None and not found["fits"]["error"].count()

    def _on_cluster(
        self, chromosomes: Sequence[Sequence[Block]], scheduler: str, context: Context
    ) -> Iterator[int]:
        with cluster(scheduler) as executor:
            tasks = [
                executor.submit(self._task, own[start : start + _BLOCKS_PER_TASK])
                for own in chromosomes
                for start in range(0, len(own), _BLOCKS_PER_TASK)
            ]
            for task in as_completed(tasks):
                count, notes = task.result()
                for note in notes:
                    context.notes.add(note)
                yield count

    def _task(self, blocks: Sequence[Block]) -> tuple[int, list[str]]:
        context = Context(Notes(), 1)  # Dask already runs one task on each of a worker's threads.
        with one_blas_thread():
            return sum(self._neighbours(blocks, context)), list(context.notes)

    def _neighbours(self, blocks: Sequence[Block], context: Context) -> Iterator[int]:
        """Fit blocks of one chromosome, and give the number of traits in each as it is done."""
        try:
            panel = self.job.panel(blocks, context)
        except InputError as error:
            return iter([self._failed(block, error) for block in blocks])
        return in_order(lambda block: self._block(block, panel), blocks, context.threads, ahead=1)

    def _block(self, block: Block, panel: Panel) -> int:
        loci, fits = [], []
        try:
            each = zip(self.job.traits(block, panel), block.traits["drawn"], strict=True)
            for trait, drawn in each:
                try:
                    tables, fit = fit_trait(trait, self.prior)
                    loci.append({k: t for k, t in tables.items() if drawn or k not in PLOTS})
                except Exception as error:  # Whatever is wrong with one trait, the others count.
                    fit = _failure(trait.name, error)
                fits.append(fit)
        except InputError as error:
            return self._failed(block, error)
        return self._keep(block, loci, fits)

    def _failed(self, block: Block, error: InputError) -> int:
        return self._keep(block, [], [_failure(trait, error) for trait in block.traits["trait"]])

    def _keep(self, block: Block, loci: Sequence[Tables], fits: list[dict[str, object]]) -> int:
        tables, fitted = join_loci(loci), pl.from_dicts(fits, FITS)
        names = fitted.filter(pl.col("error").is_null())["trait"]
        for name in tables.keys() - PLOTS.keys():
            lengths = [len(locus[name]) if name in locus else 0 for locus in loci]
            traits = names.gather(np.repeat(np.arange(len(loci)), lengths))
            tables[name] = tables[name].select(traits, pl.all())
        with replacing(self.evidence(block), called=self.checkpoints.called) as file:
            tables.pop("evidence").write_parquet(file, compression="lz4", statistics=False)
        self.checkpoints.keep(block.number, tables | {"fits": fitted})
        return len(fitted)


def fit_trait(trait: Trait, prior: Prior) -> tuple[Tables, dict[str, object]]:
    """Its tables, and its row of `FITS`."""
    (candidates, freedom), model = trait.candidates(), trait.job.options.model
    # A trait's seed comes from its name, so other traits and their order do not change it.
    rng = np.random.default_rng([model.seed, zlib.crc32(trait.name.encode())])
    fit, verdicts = fine_map(candidates.locus, prior, model, rng), []
    discovery = Discovery.without_rows(critical_z(model.alpha), _ONE_REGION, BUILT_IN)
    for finding in fit.findings:
        verdict = judge(candidates, fit, finding, discovery, trait.job.shelf.species.human)
        # There is no genome-wide threshold here to fall short of.
        verdicts.append(replace(verdict, flags=[flag for flag in verdict.flags if flag != "weak"]))
    row = {"trait": trait.name, "signals": len(verdicts), "freedom": freedom}
    tables = locus_tables(trait.window, candidates, fit, verdicts)
    return tables, row | panel_fits(candidates, fit)[0]


def _failure(trait: str, error: Exception) -> dict[str, object]:
    bug = None if isinstance(error, InputError) else "".join(traceback.format_exception(error))
    return {"trait": trait, "error": described(error), "traceback": bug}
