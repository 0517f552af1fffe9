"""The steps of one run, in order."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from finecal.effects.correct import describe_default
from finecal.errors import InputError, Notes, listed, require
from finecal.files import PathLike
from finecal.finemap.locus import Settings
from finecal.normal import critical_z
from finecal.pipeline import loci
from finecal.pipeline.annotations import note_unused, read_annotations
from finecal.pipeline.folder import Folder
from finecal.pipeline.genes import read_genes
from finecal.pipeline.genome_wide import fit_folds, measure_background, survey
from finecal.pipeline.mapping import Mapper
from finecal.pipeline.record import fingerprint, provenance, size_of
from finecal.pipeline.result import Result
from finecal.pipeline.schema import PLOTS, TABLES
from finecal.pipeline.study import Study
from finecal.reference.panel import Panel, PanelOptions
from finecal.regions import RegionSet
from finecal.sumstats.studies import as_list, per_study, read_options, read_studies

Progress = Callable[[str, int, int | None], None]
_PANEL_OPTIONS = ("keep", "panel", "population", "ld_variants", "ld_samples")
_CHROMOSOME = re.compile(r"\d+|X")


class Job:
    def __init__(
        self, sources: list[Any], options: dict[str, Any], threads: int, progress: Progress
    ) -> None:
        """Open what is quick to open, so that a mistake shows before the long read."""
        self.sources, self.options, self.threads = sources, options, threads
        self.progress, self.notes = progress, Notes()
        self.settings = Settings.from_options(options)
        self.read_options = read_options(len(sources), options)
        self.regions = loci.given_regions(as_list(options["region"]), options["regions"])
        self.annotations = read_annotations(options["annotation"])
        self.genes = read_genes(options["genes"])
        self.panels = self._open_panels()

    def files(self) -> list[Path]:
        given = [*self.sources, self.options["regions"], self.options["genes"]]
        given += [annotation.path for annotation in self.annotations]
        given += [file for panel in self.panels for file in panel.files]
        return [*dict.fromkeys(Path(x) for x in given if isinstance(x, str | os.PathLike))]

    def result(self, folder: Folder | None) -> Result:
        study, critical = self._read(), critical_z(self.settings.alpha)
        self.progress("Studying the whole file", 0, None)
        whole = survey(study, critical, self.options["seed"], self.threads)
        chains = self.regions or loci.chains(whole.significant)
        windows = whole.windows if chains and self.panels else []
        study.narrow([*chains, *windows])
        if self.regions:
            chains = loci.with_variants(self.regions, study, self.notes)
        study.prepare_panels(chains, windows)
        background = measure_background(study, windows, whole.mean_chi2, self.threads)
        extent = whole.discovery.extent
        settings = replace(
            self.settings,
            effects=whole.discovery.mixture,
            background=background,
            top_hits=extent.top_hits and not extent.region,
        )
        regions = chains if self.regions else loci.split_all(chains, study, critical, self.threads)
        note_unused(self.annotations, regions, self.notes)
        fit_folds(study, regions, self.annotations, settings, self.threads)

        record = provenance(self.options, self.files(), study)
        estimates = whole.record() | {"background": background}
        estimates["annotations"] = [annotation.record() for annotation in self.annotations]
        if folder:
            folder.resume(fingerprint(record, self.files(), study, regions, estimates))
        mapper = Mapper(study, settings, self.annotations, self.options["seed"], folder)
        tables = mapper.run(regions, self.threads, self.progress)
        if regions:
            self._report_failures(mapper.failures, len(regions))
            describe_default(whole.discovery, self.notes)
            self._report_limits(study, tables)
        else:
            alpha = f"{self.settings.alpha:g}"
            self.notes.add(f"No variant has p < {alpha}, so there is no locus. Try --region.")
        record |= {
            "counts": {
                "variants": len(study.light),
                "significant": len(whole.significant),
                "loci": len(regions),
                "signals": len(tables["signals"]),
            },
            "excluded": dict(tables["excluded"]["reason"].value_counts().sort("reason").rows()),
            "estimates": estimates,
            "failures": dict(sorted(mapper.failures.items())),
            "notes": list(self.notes),
        }
        genes = RegionSet(regions).overlapping(self.genes)
        tables |= {"manhattan": whole.manhattan, "qq": whole.qq, "genes": genes}
        plots = {name: tables[name] for name in PLOTS}
        return Result(**{name: tables[name] for name in TABLES}, plots=plots, record=record)

    def _open_panels(self) -> list[Panel]:
        given = {name: self.options[name] for name in _PANEL_OPTIONS}
        if not as_list(self.options["ld"]):
            unused = [f"--{name.replace('_', '-')}" for name in given if as_list(given[name])]
            require(not unused, f"{listed(unused)} describes an LD panel, so it needs --ld.")
            return []
        for panel in as_list(self.options["ld"]):
            require(
                isinstance(panel, str | os.PathLike),
                "ld must be a panel's path. For an fc.LD, use fc.find_signals and fc.adjust.",
            )
            require(
                not any(_is_sibling(panel, source) for source in self.sources),
                f"{panel}: give --ld one pattern for all chromosomes, as 'chr{{chrom}}.bed'.",
            )
        each = per_study(PanelOptions, len(self.sources), given | {"ld": self.options["ld"]})
        panels = {own: Panel(own, self.notes, self.threads) for own in dict.fromkeys(each)}
        return [panels[own] for own in each]

    def _read(self) -> Study:
        total = size_of(self.sources[0]) if len(self.sources) == 1 else None
        studies = read_studies(
            self.sources,
            self.read_options,
            self.notes,
            keep_studies=bool(self.panels),
            needs_effect_allele=False,
            threads=self.threads,
            progress=lambda done: self.progress("Reading", done, total),
        )
        study = Study(studies, self.panels, self.notes)
        if not study.light["se"].count():
            # Signed z-scores serve alone, unless the prior is given in the trait's units.
            signed, sized = (any(r[c].count() for r in study.store.batches()) for c in ("z", "n"))
            cure = "sample size to derive it from. Pass --n, or --cases and --controls."
            if sized:
                cure = "frequency to derive it from. Name it with --column maf=NAME."
            enough = signed and self.settings.prior_sd is None
            require(enough, f"{study.name}: no standard error, and no {cure}")
        return study

    def _report_failures(self, failures: Mapping[str, str], count: int) -> None:
        if len(failures) == count:
            raise InputError(failures[min(failures)])
        for region, reason in sorted(failures.items()):
            self.notes.add(f"Locus {region} failed: {reason}")

    def _report_limits(self, study: Study, tables: dict[str, pl.DataFrame]) -> None:
        if doubt := study.studies.readings[0].layout.doubt:
            self.notes.add(f"{doubt} The sets do not depend on it. Until then, alleles are NA.")
            unnamed = dict.fromkeys(("effect_allele", "other_allele"), pl.lit(None, pl.String))
            for name in ("signals", "variants"):
                tables[name] = tables[name].with_columns(**unnamed)
        elif tables["signals"]["beta"].count() and not tables["signals"]["effect_allele"].count():
            self.notes.add(
                f"{study.name}: no column says which allele the effects are for. Name it with "
                "--column effect_allele=NAME."
            )
        if not self.panels:
            self.notes.add(
                "With an LD panel (--ld), finecal would also separate signals, check coverage "
                "and adjust the sets."
            )


def _is_sibling(panel: PathLike, source: Any) -> bool:
    """Whether a source is another chromosome of the panel, as after a shell expands `chr*`."""
    if not isinstance(source, str | os.PathLike) or str(source) == str(panel):
        return False
    return _CHROMOSOME.sub("", str(source)) == _CHROMOSOME.sub("", str(panel))
