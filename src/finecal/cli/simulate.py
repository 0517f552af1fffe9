"""`finecal simulate`: files with known truth, which the other commands read."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import finecal
from finecal import defaults
from finecal.cli import options as o
from finecal.errors import InputError, counted, log

if TYPE_CHECKING:
    from finecal.simulate.design import Study

app = typer.Typer(
    help="Simulate a locus, a genome or independent variants.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
Heritability = Annotated[
    float, Option(help="The share of the trait's variance that variants explain.")
]
People = Annotated[int, Option("--n", parser=o.count, metavar="N", help="The sample size.")]
Shape = Annotated[str, Option(metavar="normal|heavy|bimodal", help="The distribution of effects.")]


@app.command()
def locus(
    haplotypes: Annotated[str, Argument(metavar="HAPLOTYPES", help="A panel, best phased.")],
    out: o.OutFolder,
    study: Annotated[
        list[str],
        Option(
            metavar="[POP:]CASES:CONTROLS",
            help="A study; [POP:]N for a quantitative trait. Repeat it for a meta-analysis.",
        ),
    ],
    odds_ratio: Annotated[float | None, Option(help="The risk allele's odds ratio.")] = None,
    beta: Annotated[
        float | None, Option(help="Or its effect on a quantitative trait, in SDs.")
    ] = None,
    frequency: Annotated[
        float | None, Option(help="Its frequency. By default, any common variant.")
    ] = None,
    causal: Annotated[int, Option(help="The number of causal variants.")] = 1,
    prevalence: o.Prevalence = defaults.PREVALENCE,
    genotyping: Annotated[
        str,
        Option(
            metavar="sequence|array[:FAILURE]",
            help="FAILURE is the share of variants that each study loses.",
        ),
    ] = "sequence",
    sites: o.Sites = None,
    density: o.Density = defaults.ARRAY_DENSITY,
    individuals: Annotated[
        bool, Option("--individuals", help="Simulate people and regress, and not z directly.")
    ] = False,
    replicates: Annotated[int, o.whole("Repeats of the whole design.")] = 1,
    region: o.Span = None,
    panel: o.SampleList = None,
    genetic_map: o.GeneticMap = None,
    seed: o.Seed = defaults.SEED,
    threads: o.Threads = None,
) -> None:
    """Studies of one region that share their causal variants."""
    given = dict(locals())
    from finecal.pipeline.simulations import write_draws
    from finecal.simulate.planning import parse_genotyping

    cause = finecal.Cause(
        odds_ratio=odds_ratio, beta=beta, frequency=frequency, count=causal, prevalence=prevalence
    )
    studies = [_study(text) for text in study]
    reference = finecal.read_haplotypes(
        haplotypes, region=region, panel=panel, genetic_map=genetic_map
    )
    array = parse_genotyping(
        genotyping, reference.listed_positions(sites) if sites else None, density
    )
    design = finecal.Design(reference, studies, array=array, seed=seed)
    draws = design.simulate(
        cause, replicates=replicates, individuals=individuals, seed=seed, threads=threads
    )
    _next_step(write_draws(draws, out, {"options": given}), out)


@app.command()
def genome(
    haplotypes: Annotated[
        list[str],
        Argument(
            metavar="HAPLOTYPES...", help="Panels of one region each, whose LD the blocks repeat."
        ),
    ],
    out: o.OutFolder,
    blocks: Annotated[int, o.whole("Blocks of 500 kb.")] = defaults.GENOME_BLOCKS,
    causal: Annotated[int, o.whole("Causal variants.")] = defaults.GENOME_CAUSAL,
    heritability: Heritability = defaults.HERITABILITY,
    n: People = defaults.GENOME_N,
    shape: Shape = "normal",
    panel_samples: Annotated[
        int, o.whole("People in the LD panel, who are not in the study.")
    ] = defaults.PANEL_SAMPLES,
    region: o.Span = None,
    panel: o.SampleList = None,
    population: Annotated[
        str | None, Option(metavar="NAME", help="A population in --panel.")
    ] = None,
    genetic_map: o.GeneticMap = None,
    seed: o.Seed = defaults.SEED,
) -> None:
    """A whole polygenic GWAS, with its truth and an LD panel."""
    given = dict(locals())
    from finecal.pipeline.simulations import write_genome

    references = [
        finecal.read_haplotypes(path, region=region, panel=panel, genetic_map=genetic_map)
        for path in haplotypes
    ]
    simulated = finecal.simulate_genome(
        references,
        population=population,
        blocks=blocks,
        causal=causal,
        heritability=heritability,
        n=n,
        shape=shape,
        seed=seed,
    )
    _next_step(write_genome(simulated, out, panel_samples, seed, {"options": given}), out)


@app.command()
def variants(
    out: o.OutFile,
    variants: Annotated[int, o.whole("The number of variants.")] = defaults.INDEPENDENT_VARIANTS,
    heritability: Heritability = defaults.HERITABILITY,
    causal_share: Annotated[
        float, Option(help="The share of variants with an effect.")
    ] = defaults.CAUSAL_SHARE,
    n: People = defaults.INDEPENDENT_N,
    replication_n: Annotated[
        int | None, o.whole("The size of a second, independent sample.")
    ] = None,
    shape: Shape = "normal",
    seed: o.Seed = defaults.SEED,
) -> None:
    """Independent variants with their true effects, for finecal effects."""
    given = {name: value for name, value in locals().items() if name != "out"}
    from finecal.io.tables import check_output, write_table

    check_output(out, ("id", "eaf", "beta", "se", "n"), (), marker="true_beta")
    write_table([finecal.simulate_variants(**given)], out)
    log.warning(f"Wrote {counted(variants, 'variant')} to {out}.")


def _study(text: str) -> "Study":
    parts = text.split(":")
    population = None if parts[0][:1].isdecimal() else parts.pop(0)
    try:
        sizes = dict(
            zip(
                ("n",) if len(parts) == 1 else ("cases", "controls"),
                map(o.count, parts),
                strict=True,
            )
        )
    except ValueError:
        raise InputError(
            f"--study {text}: write CASES:CONTROLS or N, after POP: if there is a --panel."
        ) from None
    return finecal.Study(population=population, **sizes)


def _next_step(arguments: list[str], out: str) -> None:
    words = ["finecal", "run", *arguments, "--out", str(Path(out) / "results")]
    log.warning(f"Wrote {out}. To analyse it: {shlex.join(words)}")
