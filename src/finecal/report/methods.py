"""The methods paragraph: what was done in this run, for the page and the workbook."""

import math
import re
from collections.abc import Iterator
from functools import partial

from finecal.errors import counted
from finecal.report.findings import (
    Findings,
    by_simulation,
    file_name,
    is_first_model,
    percent,
    some_signals,
)
from finecal.report.traits import how_reported
from finecal.results.provenance import Record, is_human

# Each citation as the paragraph writes it, and its reference.
_REFERENCES = {
    "1000 Genomes Project Consortium 2015": "1000 Genomes Project Consortium (2015). "
    "Nature 526:68–74.",
    "Ghosh, Zou and Wright 2008": "Ghosh A, Zou F, Wright FA (2008). Am J Hum Genet 82:1064–1074.",
    "Hutchinson, Watson and Wallace 2020": "Hutchinson A, Watson H, Wallace C (2020). "
    "PLoS Comput Biol 16:e1007829.",
    "Maller et al. 2012": "Maller JB et al. (2012). Nat Genet 44:1294–1301.",
    "Stephens 2017": "Stephens M (2017). Biostatistics 18:275–294.",
    "Wakefield 2009": "Wakefield J (2009). Genet Epidemiol 33:79–86.",
    "Wang et al. 2020": "Wang G, Sarkar A, Carbonetto P, Stephens M (2020). "
    "J R Stat Soc B 82:1273–1300.",
    "Weissbrod et al. 2020": "Weissbrod O et al. (2020). Nat Genet 52:1355–1363.",
    "Wen 2016": "Wen X (2016). Ann Appl Stat 10:1619–1638.",
    "Zou et al. 2022": "Zou Y, Carbonetto P, Wang G, Stephens M (2022). PLoS Genet 18:e1010299.",
}
_PUBLIC_PANELS = {
    "1kg": "phase 3 of 1000 Genomes (1000 Genomes Project Consortium 2015)",
    "ukb": "the published LD of British participants in UK Biobank (Weissbrod et al. 2020)",
}
_CORRECTIONS = {
    "mixture": "their posterior mean under a mixture of normal distributions fitted to all "
    "variants (Stephens 2017)",
    "mixture_truncated": "their posterior mean under a mixture of normal distributions (Stephens "
    "2017), fitted with the likelihood truncated where the file is cut",
    "built_in_prior": "their posterior mean under finecal’s built-in prior",
    "conditional_mean": "the mean of the likelihood given significance (Ghosh, Zou and Wright "
    "2008)",
}
_WAKEFIELD = "approximate Bayes factors (Wakefield 2009; Maller et al. 2012)"
_HUTCHINSON = "(Hutchinson, Watson and Wallace 2020)"


def methods_paragraph(record: Record, found: Findings) -> str:
    program = f"finecal {record['version']} (seed {record['seed']})"
    sentences = [f"Summary statistics were analysed with {program}.", *derivations(record)]
    sentences += how_reported(record) if "qtl" in record else [*_pooling(record), _loci(record)]
    if found.signals:
        sentences += [
            *ld_source(record),
            *_lifting(record),
            *_model(record, found),
            *_annotations(record),
        ]
        sentences += [*_outcome(record, found), *_effects(record, found)]
    return " ".join(sentences)


def references(paragraph: str) -> list[str]:
    return [reference for cited, reference in _REFERENCES.items() if cited in paragraph]


def _for_each(record: Record, option: str, count: int) -> list[object]:
    """An option's value for each of `count` files or panels."""
    given = record["options"].get(option)
    values = given if isinstance(given, list) else [given]
    return (
        values if len(values) == count else [values[0] if len(set(values)) == 1 else None] * count
    )


def derivations(record: Record) -> Iterator[str]:
    """What the files lacked, and how it was worked out."""
    files, lacking = record["sumstats"], dict[str, list[str]]()
    for file, cases in zip(files, _for_each(record, "cases", len(files)), strict=True):
        if derived := _derived(set(file["columns"]), bool(cases)):
            lacking.setdefault(derived, []).append(file_name(file["file"]))
    for derived, names in lacking.items():
        yield f"{'The file' if len(files) == 1 else ' and '.join(names)} {derived}."
    if record.get("from_panel", {}).get("frequencies"):
        yield "Allele frequencies that were not given came from the LD panel."


def _pooling(record: Record) -> Iterator[str]:
    if (count := len(record["sumstats"])) == 1:
        return
    pooling = record.get("pooling") or {}
    how = {"beta": " of their effects", "z": " of their z-scores"}.get(
        pooling.get("pooled", ""), ""
    )
    shared = any(pair["allowed_for"] for pair in pooling.get("overlap", ()))
    overlap = ", allowing for the people that they share" if shared else ""
    yield f"The {count} studies were combined by fixed-effects meta-analysis{how}{overlap}."


def _derived(keys: set[str], has_cases: bool) -> str | None:
    """What had to be worked out for a file with these columns."""
    has_effect, has_se = keys & {"beta", "odds_ratio"}, keys & {"se", "variance"}
    statistic = "z-scores" if "z" in keys else "χ²" if "chisq" in keys else "p-values"
    if has_effect and has_se:
        return None
    if has_effect:
        source = "its confidence intervals" if "ci_low" in keys else f"its effects and {statistic}"
        return f"gave no standard errors, so they were derived from {source}"
    steps = [] if "z" in keys else [f"the size of each z-score was derived from its {statistic}"]
    if has_se:
        steps.append("effects were derived from z and the standard error")
    elif keys & {"eaf", "maf", "effect_count"}:
        people = "numbers of cases and controls" if has_cases or "cases" in keys else "sample size"
        steps.append(f"standard errors were derived from allele frequencies and the {people}")
    lacking = "effects" if has_se else "effects or standard errors"
    return f"gave no {lacking}" + (f", so {', and '.join(steps)}" if steps else "")


def _loci(record: Record) -> str:
    options = record["options"]
    if options["region"] or options["regions"]:
        return "Loci were regions chosen in advance."
    alpha = f"{options['alpha']:g}".replace("e-0", "e-")
    return (
        f"Loci were variants with p < {alpha} and 500 kb to either side, merged where they "
        "overlapped."
    )


def panel_names(record: Record) -> list[str]:
    """Each LD panel with its people, as in `panel.bed (503 people, population EUR)`."""
    panels, names = record["panels"], []
    for panel, population in zip(panels, _for_each(record, "population", len(panels)), strict=True):
        facts = [counted(round(panel["samples"]), "person", "people")] if panel["samples"] else []
        if population := panel.get("population", population):
            shares = re.findall(r"([^,:]+):([\d.]+)", str(population))
            mix = " and ".join(f"{name} ({share})" for name, share in shares)
            facts.append(f"a mix of {mix}" if mix else f"population {population}")
        if panel.get("in_sample"):
            facts.append("the study’s own")
        names.append(file_name(panel["file"]) + (f" ({', '.join(facts)})" if facts else ""))
    return names


def ld_source(record: Record) -> Iterator[str]:
    if names := panel_names(record):
        yield f"LD came from {' and '.join(names)}."
    for panel in dict.fromkeys(one["file"].partition(":")[0].lower() for one in record["panels"]):
        if panel in _PUBLIC_PANELS and record.get("build"):
            yield f"The panel {panel} is {_PUBLIC_PANELS[panel]}."


def _lifting(record: Record) -> Iterator[str]:
    chains = _for_each(record, "chain", len(record["panels"]))
    if names := dict.fromkeys(file_name(str(chain)) for chain in chains if chain):
        yield f"Variants were matched to the panel across genome builds with {' and '.join(names)}."


def _annotations(record: Record) -> Iterator[str]:
    for one in record["estimates"]["annotations"]:
        text = f"Variants in {file_name(one['file'])} had {one['fold']:.3g} times the prior weight"
        if one["estimated"]:
            interval = f"{one['low']:.3g} to {one['high']:.3g}"
            text += f" (estimated across signals; 95% interval {interval})"
        yield f"{text}."


def _model(record: Record, found: Findings) -> Iterator[str]:
    if found.sampled:
        yield from _sampled_model(record)
    if found.sampled and not by_simulation(record):
        yield from _sets_from_posterior(record)
    elif found.adjusted and by_simulation(record):
        yield from _sets_from_repeats(record)
    else:
        yield (
            "Each locus was taken to have one causal variant, and posterior probabilities came "
            f"from {_wakefield(record)}."
        )
        level = percent(record["options"]["level"])
        yield f"A {level} credible set is the fewest variants with that much probability."
        if found.adjusted:
            yield "Its adjusted form also takes in panel variants that were not tested."
    if found.sampled and (others := found.signals - found.sampled):
        yield (
            f"For {some_signals(others, found.signals)}, the panel could not be used "
            "in this way, and a single causal variant was assumed."
        )


def _wakefield(record: Record) -> str:
    sd = record["options"]["prior_sd"]
    return f"{_WAKEFIELD}, with a prior SD {f'of {sd:g}' if sd else 'estimated for each signal'}"


def _sampled_model(record: Record) -> Iterator[str]:
    options, prior = record["options"], record["estimates"]["prior"]
    yield (
        "Every variant in the summary statistics or the panel was a candidate, and those with no "
        "statistics were predicted from their tested proxies."
    )
    if wrong := sum(count for why, count in record["excluded"].items() if "contradicts" in why):
        rows = counted(wrong, "row")
        yield f"Statistics that their proxies contradicted were set aside ({rows})."
    sd = options["prior_sd"]
    sizes = f"a normal distribution with SD {sd:g}" if sd else "a mixture of normal distributions"
    origin = (
        "was learned from the summary statistics" if prior["learned"] else "is built into finecal"
    )
    where = "in a trait with a signal" if "qtl" in record else "per Mb"
    rate = prior["causes_per_mb"] / (-math.expm1(-prior["causes_per_mb"]) if "qtl" in record else 1)
    yield (
        f"The prior, which {origin}, had {rate:.2g} causal variants {where}, "
        f"with effects from {sizes}."
    )
    if round(prior["inflation"], 2) != 1:
        yield f"χ² statistics were divided by their estimated inflation, {prior['inflation']:.2f}."
    outside = not all(panel["in_sample"] for panel in record["panels"])
    yield (
        "The posterior over each locus’s causal variants was sampled by Gibbs sampling"
        f"{', allowing for the panel’s error in LD' if outside else ''}, from a stepwise fit that "
        f"named at most {counted(options['max_signals'], 'signal')}."
    )


def _sets_from_posterior(record: Record) -> Iterator[str]:
    level = percent(record["options"]["level"])
    ranked = " when ranked by their Bayes factors" * (record["options"]["max_signals"] == 1)
    yield (
        f"A signal’s adjusted set is the fewest variants{ranked} that hold a causal one with a "
        f"posterior probability of {level}."
    )
    yield (
        f"Its standard set is the {level} credible set of the tested variants, given the locus’s "
        f"other signals, from {_wakefield(record)}."
    )
    yield (
        f"The coverage of either set {_HUTCHINSON} is the posterior probability that it holds a "
        "causal variant."
    )


def _sets_from_repeats(record: Record) -> Iterator[str]:
    options = record["options"]
    yield f"Each signal’s probabilities came from {_wakefield(record)}."
    if is_first_model(record) and options["max_signals"] > 1:
        yield (
            f"Up to {options['max_signals']} signals in each locus were separated with a sum of "
            "single effects (Wang et al. 2020; Zou et al. 2022), allowing for the panel’s size."
        )
    yield (
        f"The coverage of {percent(options['level'])} credible sets was estimated from "
        f"{options['replicates']:,} simulated repeats of the study, and each set was adjusted "
        f"toward that level {_HUTCHINSON}."
    )
    if options["coverage_model"] == "selection":
        tau = record["estimates"].get("background")
        background = f" and for a polygenic background (τ = {tau:.2g})" if tau else ""
        yield f"The repeats allowed for selection on significance{background}."


def _outcome(record: Record, found: Findings) -> Iterator[str]:
    some = partial(some_signals, total=found.signals)
    if found.short:
        yield f"The set fell short of that level for {some(found.short)}."
    if record["panels"] and found.checked < found.signals:
        yield f"Coverage could not be given for {some(found.signals - found.checked)}."
    if found.unresolved:
        yield (
            f"Around {some(found.unresolved)}, too few variants were available to fine-map: "
            "those sets assume that the cause is among them, and may well miss it."
        )
    if not is_human(record):
        yield "The sets assume that the causal variant is among the candidates."


def _effects(record: Record, found: Findings) -> Iterator[str]:
    if found.shrinkage is None:
        return
    name = record["estimates"]["effect_correction"]
    how = _CORRECTIONS.get(name, "their posterior mean")
    if name == "mixture" and is_first_model(record):
        how += ", with an allowance for the lead being the best of its neighbours"
    if found.sampled:
        others = f" or, where that was not sampled, by {how}" * (found.sampled < found.signals)
        how = f"their mean under the locus’s posterior{others}"
    yield f"Effects were corrected for the winner’s curse by {how}."
