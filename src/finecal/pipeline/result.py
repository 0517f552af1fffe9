"""The result that users hold: a folder's contents, which can also draw their page."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import polars as pl

from finecal import defaults
from finecal.arguments import checked
from finecal.errors import counted, require, require_choice
from finecal.io.files import PathLike
from finecal.options.names import reference_named
from finecal.parallel import in_order
from finecal.reference.genes import genes_in, read_genes, with_nearest_genes
from finecal.reference.remote.cache import Downloads
from finecal.reference.remote.ensembl import ensembl_genes
from finecal.regions import ANY_SPECIES, HUMAN, RegionSet
from finecal.results.contents import PAGE, Contents, file_names
from finecal.results.folder import Folder
from finecal.results.provenance import is_human
from finecal.results.schema import FORMAT_VERSION


class Result(Contents):
    """What a run found. `run`, `load` and `example` each return one.

    Parameters
    ----------
    signals
        One row for each signal, with its top variant, sets, corrected effect and flags.
    variants
        Each signal's likely variants, and which sets they are in.
    shortlist
        The variants of all signals, best first.
    excluded
        Variants inside loci that were left out of a step, and why.
    studies
        For a meta-analysis, each study's effect at each signal's top variant.
    traits
        For molecular QTLs, each trait's probability of having a signal. The other tables then
        start with a column `trait`.
    lazy_evidence
        Each signal's log Bayes factor for every candidate in its locus, as a lazy frame.
        `evidence` is the same table, in memory.
    plots
        The tables that the figures are drawn from, by name.
    record
        The content of run.json.

    Examples
    --------
    >>> result = fc.load("example")
    >>> result.signals["id"][0] in result.variants.filter("in_adjusted")["id"]
    True
    """

    @checked
    def write(self, folder: PathLike, *, report: bool = True) -> None:
        """Write a results folder, in place of an earlier one. Other files in it are left alone.

        Parameters
        ----------
        folder
            Where to write.
        report
            Whether to write report.html too.

        Examples
        --------
        >>> result = fc.load("example")
        >>> result.write("copy", report=False)
        >>> fc.load("copy").signals.equals(result.signals)
        True
        """
        inputs = [Path(source["file"]) for source in self.record["inputs"]]
        with Folder(folder, file_names(report, qtl=self.is_qtl), inputs) as claimed:
            claimed.publish(self.record | {"format_version": FORMAT_VERSION}, self.files(report))

    @checked
    def export(self, out: PathLike, *, format: str = defaults.EXPORT_FORMATS[0]) -> None:
        """Write the result as one file, for a paper's supplement or for other tools.

        Parameters
        ----------
        out
            The file to write. An earlier export is replaced, unless it has been edited since.
        format
            `xlsx` is a workbook with the sheets signals, variants, shortlist and methods, and
            studies for a meta-analysis. The methods sheet has a key to the columns.
            `lbf` is a table of each signal's log Bayes factors, in the eQTL Catalogue's layout.

        Examples
        --------
        >>> import fastexcel
        >>> fc.load("example").export("supplement.xlsx")
        >>> fastexcel.read_excel("supplement.xlsx").sheet_names
        ['signals', 'variants', 'shortlist', 'methods']
        """
        require_choice("`format`", format, defaults.EXPORT_FORMATS)
        if format == "lbf":
            from finecal.pipeline.evidence import write_lbf

            write_lbf(self, out)
        else:
            from finecal.report.workbook import write_workbook

            write_workbook(self, out)

    def files(self, report: bool, threads: int = 1) -> dict[str, bytes]:
        jobs: list[Callable[[], dict[str, bytes]]] = [self.table_files]
        if report:
            jobs.append(lambda: {PAGE: self.page().encode()})
        made = in_order(lambda job: job(), jobs, threads)
        return {name: content for files in made for name, content in files.items()}

    def page(self) -> str:
        from finecal.report.page import render_page

        return render_page(self)

    def __repr__(self) -> str:
        loci = counted(self.signals["locus"].n_unique(), "locus", "loci")
        return f"Result({counted(len(self.signals), 'signal')} in {loci})"

    def _repr_html_(self) -> str:
        from finecal.report.page import render_summary

        return render_summary(self)


@checked
def load(folder: PathLike) -> Result:
    """Open a results folder, from this version of finecal or an earlier one.

    Parameters
    ----------
    folder
        The folder that `run` wrote.

    Returns
    -------
    Result
        Its tables and record.

    Examples
    --------
    >>> fc.load("example").record["options"]["level"]
    0.95
    """
    return Result.read(folder)


def rebuild_report(folder: PathLike, genes: PathLike | None = None) -> Path:
    """Write a folder's page again, with these genes in place of its own. Nothing else changes."""
    result = load(folder)
    if genes:
        loci = result.signals.select("chrom", start="locus_start", end="locus_end")
        known = _genes_for(result, genes)
        plots = result.plots | {"genes": genes_in(RegionSet(loci), known)}
        result = replace(result, signals=with_nearest_genes(result.signals, known), plots=plots)
    names = file_names(True, result.record["format_version"], qtl=result.is_qtl)
    with Folder(folder, names) as claimed:
        claimed.publish(result.record, {PAGE: result.page().encode()})
    return Path(folder) / PAGE


def _genes_for(result: Result, genes: PathLike) -> pl.DataFrame:
    if reference_named("genes", genes):
        build = result.record.get("build")
        require(
            build,
            'These results do not record their genome build. Run again with `genes="ensembl"`, or '
            "give a file of genes.",
        )
        return ensembl_genes(str(build), Downloads())
    return read_genes(genes, HUMAN if is_human(result.record) else ANY_SPECIES)
