"""From a header to which column holds what."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import filterfalse

import polars as pl

from finecal.errors import InputError, listed, naming, require, require_choice
from finecal.io.frames import plain_name
from finecal.options.reading import ReadOptions
from finecal.sumstats.formats import FORMATS, NAMES, NUMBERED_ALLELES, SIGNED, Format
from finecal.sumstats.names import could_be, is_known, suits
from finecal.sumstats.sides import allele_column, settle_alleles

P_VALUES = ("p", "neglog10p", "ln_p")
_EFFECTS = ("beta", "odds_ratio")
_STATISTICS = (*SIGNED, *P_VALUES, "chisq")
# Naming one key of a group stops the others being guessed.
_ALTERNATIVES = (_EFFECTS, P_VALUES, ("se", "variance"), ("eaf", "maf"))
# Keys that a file may repeat per trait or ancestry, as in beta_EUR or T1D_pval.
_REPEATABLE = (*_STATISTICS, "se", "eaf", "maf", "n", "effect_allele", "other_allele")
_KEY_OF = {name: key for key in reversed(NAMES) for name in NAMES[key]}
_NUMBER = re.compile(r"[-+\d.eE]*")
_NOT_TRAITS = {"het", "heterogeneity", "heterogeneityhq", "hwe", "q", "lower", "upper", "adj"}
_ALL_NAMES = {*_KEY_OF, *(name for form in FORMATS for name in form.signature.split())}


@dataclass(frozen=True, slots=True)
class Layout:
    format: Format
    header: list[str]
    columns: dict[str, str]
    """Each key's column, as the file names it."""
    doubt: str | None
    """Why the effect allele is not known, if that matters."""
    selected: bool
    """Whether `select` chose among the columns."""
    cases_and_controls: tuple[float, float] | None
    counts_from_zero: bool

    def without(self, keys: set[str]) -> "Layout":
        return replace(self, columns={k: c for k, c in self.columns.items() if k not in keys})

    def is_packed(self, key: str) -> bool:
        """Whether the key is one of the NAME=value pairs in its column."""
        return (
            key in self.format.packed and plain_name(self.columns[key]) == self.format.columns[key]
        )


def header_score(fields: Iterable[str], options: ReadOptions) -> int:
    given = {plain_name(name) for name in (options.columns or {}).values() if name}
    names = set(map(plain_name, fields if given else filterfalse(_NUMBER.fullmatch, fields)))
    return sum(name in _ALL_NAMES or name in given or is_known(name) for name in names)


def recognise(
    source: str, header: list[str], options: ReadOptions, peek: Callable[[list[str]], pl.DataFrame]
) -> Layout:
    """`peek` gives the first rows of some columns, for names that need their values to be sure."""
    for key in options.columns or ():
        require_choice("`columns` key", key, NAMES)
    given = {key: _named(source, header, name) for key, name in (options.columns or {}).items()}
    counts_from_zero = bool(given.get("pos0"))
    if counts_from_zero:
        given["pos"] = given.pop("pos0")
    plain = {column: plain_name(re.sub(r"#\d+$", "", column)) for column in header}
    group = _chosen_group(source, plain, given, options.select)
    by_name = defaultdict(list)
    for column, name in (plain | group).items():
        if column in group or name not in group.values():
            by_name[name].append(column)
    present = {*by_name, *plain.values()}
    form = next(
        form
        for form in FORMATS
        if present.issuperset(form.signature.split()) and present.isdisjoint(form.without.split())
    )
    columns = _claim_by_name(source, form, by_name, given)
    _claim_by_parts(form, plain, given, columns, peek)
    if {"chrom", "pos"} <= set(columns) or columns.get("site") == columns.get("id"):
        columns.pop("site", None)
    if "beta" in given or "odds_ratio" in given:
        columns.pop("model", None)  # The user has said which it is.
    _require_statistic(source, header, columns)
    counts = _take_daner_columns(header, columns)
    doubt = settle_alleles(source, form, plain | group, given, columns)
    return Layout(form, header, columns, doubt, bool(group), counts, counts_from_zero)


def _open_keys(given: dict[str, str]) -> list[str]:
    """The keys that are left to be guessed."""
    named = {key for key, column in given.items() if column}
    barred = {key for keys in _ALTERNATIVES if named.intersection(keys) for key in keys}
    return [key for key in NAMES if key not in given and key not in barred]


def _claim_by_name(
    source: str, form: Format, by_name: dict[str, list[str]], given: dict[str, str]
) -> dict[str, str]:
    columns = {key: column for key, column in given.items() if column}
    # The format's own names claim their columns first.
    for key in sorted(_open_keys(given), key=lambda key: key not in form.columns):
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
    return columns


def _claim_by_parts(
    form: Format,
    plain: dict[str, str],
    given: dict[str, str],
    columns: dict[str, str],
    peek: Callable[[list[str]], pl.DataFrame],
) -> None:
    """Give a key the one unread column that spells it. Several, as for two builds, stay unread."""
    for key in _open_keys(given):
        rivals = next((keys for keys in _ALTERNATIVES[:3] if key in keys), (key,))
        taken = [columns[k] for k in rivals if k in columns]
        if key in form.columns or any(plain[c] not in NUMBERED_ALLELES for c in taken):
            continue
        found = [
            c for c, name in plain.items() if c not in columns.values() and could_be(name, key)
        ]
        found = [values.name for values in peek(found) if suits(values, key)] if found else []
        if key == "eaf":  # Either allele's will do.
            found = [c for c in found if allele_column(plain[c], key, plain, columns)][:1]
        if len(found) == 1:
            columns[key] = found[0]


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
        parts = [] if name in _ALL_NAMES or is_known(name) else re.split(r"[_. :]", column)[:8]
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
    alone = {_KEY_OF.get(name) for name in plain.values()}
    alone |= {key for key in SIGNED for name in plain.values() if could_be(name, key)}
    if "alltotal" in plain.values():
        return {}
    if alone & set(_STATISTICS):
        # A lone z or p may stand beside the one result whose columns have a prefix, and a lone
        # effect beside its se_gc and p_gc. Whether they belong together is checked later.
        found = list(with_any(_EFFECTS).values())
        if alone & set(_EFFECTS):
            found = [] if found or "se" in alone else list(with_any(("se",)).values())
        elif "z" in alone and alone & set(P_VALUES):
            found = []
        if len(found) != 1:
            return {}
        return {column: name for column, name in found[0].items() if _KEY_OF[name] not in alone}
    groups = with_any(SIGNED) or groups
    if len(groups) > 1 or (groups and select):
        raise several(source, [labels[tag] for tag in groups], select)
    return next(iter(groups.values()), {})


def several(source: str, names: list[str], select: str | None = None) -> InputError:
    problem = f"there is no {select}" if select else "it holds several traits, genes or ancestries"
    return InputError(f"{source}: {problem}. Choose with `select`, from {listed(names, 12)}.")


def _require_statistic(source: str, header: list[str], columns: dict[str, str]) -> None:
    has_error = {"se", "variance", "ci_low"} & set(columns)
    if has_error and set(_EFFECTS) & set(columns):
        return
    if {"z", "chisq", *P_VALUES} & set(columns):
        return
    lacking = "no standard error or p-value" if set(SIGNED) & set(columns) else "no statistics"
    raise InputError(
        f"{source}: found {lacking}. finecal needs beta and se, an odds ratio and se, z, or a "
        f"p-value. Name them with `columns`, as in {naming(se='NAME')}. "
        f"The columns are {listed(header, 30)}."
    )


def _take_daner_columns(header: list[str], columns: dict[str, str]) -> tuple[float, float] | None:
    """PGC's daner files hold the counts of cases and controls in two columns' names."""
    found = (
        re.fullmatch(r"FRQ[_ .]([AU])[_ .](\d{1,9})", column, re.IGNORECASE) for column in header
    )
    groups = {match[1].upper(): match for match in found if match and int(match[2])}
    if len(groups) < 2:
        return None
    columns.setdefault("eaf", groups["U"][0])
    return int(groups["A"][2]), int(groups["U"][2])
