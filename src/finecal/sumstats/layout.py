"""From a header to which column holds what."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from finecal.errors import InputError, listed, naming, require, require_choice
from finecal.io.frames import plain_name
from finecal.options.reading import ReadOptions
from finecal.sumstats.formats import FORMATS, NAMES, UNSETTLED_ALLELES, Format

SIGNED = ("beta", "odds_ratio", "z")
P_VALUES = ("p", "neglog10p", "ln_p")
_STATISTICS = (*SIGNED, *P_VALUES, "chisq")
# Naming one key of a group stops the others being guessed.
_ALTERNATIVES = (("beta", "odds_ratio"), P_VALUES, ("se", "variance"), ("eaf", "maf"))
# Keys that a file may repeat per trait or ancestry, as in beta_EUR or T1D_pval.
_REPEATABLE = (*_STATISTICS, "se", "eaf", "maf", "n", "effect_allele", "other_allele")
_KEY_OF = {name: key for key in reversed(NAMES) for name in NAMES[key]}
_NOT_TRAITS = {"het", "heterogeneity", "heterogeneityhq", "hwe", "q", "lower", "upper", "adj"}
_ALL_NAMES = {*_KEY_OF, *(name for form in FORMATS for name in form.signature.split())}


@dataclass(frozen=True, slots=True)
class Layout:
    format: Format
    columns: dict[str, str]
    """Each key's column, as the file names it."""
    doubt: str | None
    """Why the effect allele is not known, if that matters."""
    selected: bool
    """Whether `select` chose among the columns."""
    cases_and_controls: tuple[int, int] | None


def header_score(fields: Iterable[str], options: ReadOptions) -> int:
    given = {plain_name(name) for name in (options.columns or {}).values() if name}
    return sum(name in _ALL_NAMES or name in given for name in set(map(plain_name, fields)))


def recognise(source: str, header: list[str], options: ReadOptions) -> Layout:
    for key in options.columns or ():
        require_choice("`columns` key", key, NAMES)
    given = {key: _named(source, header, name) for key, name in (options.columns or {}).items()}
    plain = {column: plain_name(re.sub(r"#\d+$", "", column)) for column in header}
    group = _chosen_group(source, plain, given, options.select)
    by_name = defaultdict(list)
    for column, name in (plain | group).items():
        if column in group or name not in group.values():
            by_name[name].append(column)
    present = {*by_name, *plain.values()}
    form = next(form for form in FORMATS if present.issuperset(form.signature.split()))

    columns = {key: column for key, column in given.items() if column}
    barred = {key for keys in _ALTERNATIVES if set(keys) & set(columns) for key in keys}
    # The format's own names claim their columns first.
    for key in sorted(NAMES, key=lambda key: key not in form.columns):
        if key in given or key in barred:
            continue
        names = form.columns[key].split() if key in form.columns else NAMES[key]
        free = ([c for c in by_name[name] if c not in given.values()] for name in names)
        found = next(filter(None, free), [])
        if found:
            require(
                len(found) == 1 or key in ("id", "site", "chrom", "pos", "ref", "alt"),
                f"{source}: {listed(found)} could each be {key}. "
                f"Choose with {naming(**{key: found[0]})}.",
            )
            columns[key] = found[0]
    if {"chrom", "pos"} <= set(columns) or columns.get("site") == columns.get("id"):
        columns.pop("site", None)
    _require_statistic(source, header, columns)
    counts = _take_daner_columns(header, columns)
    doubt = _settle_alleles(source, form, by_name, columns)
    return Layout(form, columns, doubt, bool(group), counts)


def _named(source: str, header: list[str], name: str) -> str:
    if not name or name in header:
        return name
    alike = [column for column in header if plain_name(column) == plain_name(name)]
    require(
        len(alike) == 1,
        f"{source}: there is no column {name}. The columns are {listed(header, 30)}.",
    )
    return alike[0]


def _chosen_group(
    source: str, plain: dict[str, str], given: dict[str, str], select: str | None
) -> dict[str, str]:
    """The columns of one trait or ancestry, each with the name it would have alone."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    labels = {}
    for column, name in plain.items():
        parts = [] if name in _ALL_NAMES else re.split(r"[_. :]", column)[:8]
        cuts = [(parts[:i], parts[i:]) for i in range(len(parts) - 1, 0, -1)]
        for stem, label in [*cuts, *((end, start) for start, end in reversed(cuts))]:
            stem_name, tag = plain_name("".join(stem)), plain_name("".join(label))
            if _KEY_OF.get(stem_name) in _REPEATABLE and tag and tag not in _NOT_TRAITS:
                groups[tag][column], labels[tag] = stem_name, "_".join(label)
                break

    def with_any(keys: tuple[str, ...]) -> dict[str, dict[str, str]]:
        return {tag: c for tag, c in groups.items() if any(_KEY_OF[n] in keys for n in c.values())}

    groups = with_any(_STATISTICS)
    if select and plain_name(select) in groups:
        return groups[plain_name(select)]
    named = {given[key] for key in _STATISTICS if given.get(key)}
    if named:
        return next((columns for columns in groups.values() if named & set(columns)), {})
    if (
        any(_KEY_OF.get(name) in _STATISTICS for name in plain.values())
        or "alltotal" in plain.values()
    ):
        return {}
    groups = with_any(SIGNED) or groups
    if len(groups) > 1 or (groups and select):
        raise several(source, [labels[tag] for tag in groups], select)
    return next(iter(groups.values()), {})


def several(source: str, names: list[str], select: str | None = None) -> InputError:
    problem = f"there is no {select}" if select else "it holds several traits, genes or ancestries"
    return InputError(f"{source}: {problem}. Choose with `select`, from {listed(names, 12)}.")


def _require_statistic(source: str, header: list[str], columns: dict[str, str]) -> None:
    has_error = {"se", "variance", "ci_low"} & set(columns)
    if has_error and {"beta", "odds_ratio"} & set(columns):
        return
    if {"z", "chisq", *P_VALUES} & set(columns):
        return
    lacking = "no standard error or p-value" if set(SIGNED) & set(columns) else "no statistics"
    raise InputError(
        f"{source}: found {lacking}. finecal needs beta and se, an odds ratio and se, z, or a "
        f"p-value. Name them with `columns`, as in {naming(se='NAME')}. "
        f"The columns are {listed(header, 30)}."
    )


def _take_daner_columns(header: list[str], columns: dict[str, str]) -> tuple[int, int] | None:
    """PGC's daner files hold the counts of cases and controls in two columns' names."""
    found = (re.fullmatch(r"FRQ_([AU])_(\d{1,9})", column, re.IGNORECASE) for column in header)
    groups = {match[1].upper(): match for match in found if match and int(match[2])}
    if len(groups) < 2:
        return None
    columns.setdefault("eaf", groups["U"][0])
    return int(groups["A"][2]), int(groups["U"][2])


def _settle_alleles(
    source: str, form: Format, by_name: dict[str, list[str]], columns: dict[str, str]
) -> str | None:
    """Fill in both alleles' columns. Returns the doubt, if the effect's is only a guess."""
    pairs = [(columns.get("alt"), columns.get("ref"))]
    for names in (("a1", "a2"), ("a1", "a0"), ("allele1", "allele0"), *UNSETTLED_ALLELES):
        first, second = (next(iter(by_name[name]), None) for name in names)
        pairs.append((first, second))
    complete = [(first, second) for first, second in pairs if first and second]
    for key, partner in (("effect_allele", "other_allele"), ("other_allele", "effect_allele")):
        for first, second in complete:
            if partner not in columns and columns.get(key) in (first, second):
                columns[partner] = second if columns[key] == first else first
    if "other_allele" not in columns and "alt" not in columns and "ref" in columns:
        columns["other_allele"] = columns["ref"]
    if "effect_allele" in columns or not complete:
        return None
    first, second = columns["effect_allele"], columns["other_allele"] = complete[0]
    settled = complete[0] == pairs[0] and not form.ref_alt_unsettled
    if settled or not set(SIGNED) & set(columns):
        return None
    return (
        f"{source}: the header does not say whether effects are for {first} or {second}, and "
        f"programs differ. Pass {naming(effect_allele=first)} or {naming(effect_allele=second)}."
    )
