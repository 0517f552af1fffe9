"""Which allele's column an effect belongs to, and which a frequency."""

from finecal.errors import naming
from finecal.sumstats.formats import NUMBERED_ALLELES, SIGNED, UNSETTLED_ALLELES, Format
from finecal.sumstats.names import named_allele

_PAIRS = (("a1", "a2"), ("a1", "a0"), ("allele1", "allele0"), *UNSETTLED_ALLELES)


def allele_column(
    name: str, key: str, plain: dict[str, str], columns: dict[str, str]
) -> str | None:
    """The column of the allele that a statistic's name mentions, as ALT for ALT_FREQ."""
    allele = named_allele(name, key)
    if allele is None or allele in columns:
        return columns.get(allele or "")
    spellings = (allele, allele.replace("allele", "a"), allele.replace("allele", "al"))
    return next((c for spelling in spellings for c, own in plain.items() if own == spelling), None)


def settle_alleles(
    source: str, form: Format, plain: dict[str, str], given: dict[str, str], columns: dict[str, str]
) -> str | None:
    """Fill in the alleles' columns. Returns the doubt, if the effect's is only a guess.

    `plain` has each column's plain name, and `given` the keys that the user named.
    """
    column_of = {name: column for column, name in reversed(plain.items())}
    listed = [(columns.get("alt"), columns.get("ref"))]
    listed += [(column_of.get(first), column_of.get(second)) for first, second in _PAIRS]
    pairs = [(first, second) for first, second in listed if first and second]
    key = next((key for key in SIGNED if key in columns), None)
    owner = key and allele_column(plain[columns[key]], key, plain, columns)
    if owner and not {"effect_allele", "other_allele"} & set(given):
        if columns.get("other_allele") == owner:
            del columns["other_allele"]
        columns["effect_allele"] = owner
    _complete_pair(pairs, plain, given, columns)
    doubt = None
    if "effect_allele" not in columns and pairs and "ref_alt" not in columns:
        first, second = columns["effect_allele"], columns["other_allele"] = pairs[0]
        if key and (pairs[0] != listed[0] or form.ref_alt_unsettled):
            doubt = (
                f"{source}: the header does not say whether effects are for {first} or {second}, "
                f"and programs differ. Pass {naming(effect_allele=first)} or "
                f"{naming(effect_allele=second)}."
            )
    if "alt" in columns and "ref" not in columns:
        columns.setdefault("effect_allele", columns["alt"])
    if "eaf" in columns and "eaf" not in given and "effect_allele" in columns:
        owner = allele_column(plain[columns["eaf"]], "eaf", plain, columns)
        if owner and owner != columns["effect_allele"]:
            columns.setdefault("frequency_allele", owner)
    if not {"ref", "alt"} <= set(columns):  # One without the other has no further use.
        columns.pop("ref", None)
        columns.pop("alt", None)
    return doubt


def _complete_pair(
    pairs: list[tuple[str, str]],
    plain: dict[str, str],
    given: dict[str, str],
    columns: dict[str, str],
) -> None:
    effect, other = columns.get("effect_allele"), columns.get("other_allele")
    guessed = other and "other_allele" not in given and plain[other] in NUMBERED_ALLELES
    own = next((pair for pair in pairs if other in pair), None) if guessed else None
    if effect and own and effect not in own:
        # A third column names the effect allele, which is either of the pair from row to row.
        columns["alt"], columns["ref"] = own
        del columns["other_allele"]
        return
    for key, partner in (("effect_allele", "other_allele"), ("other_allele", "effect_allele")):
        for first, second in pairs:
            if partner not in columns and columns.get(key) in (first, second):
                columns[partner] = second if columns[key] == first else first
    if effect and "other_allele" not in columns and pairs:
        columns["alt"], columns["ref"] = pairs[0]
    if "other_allele" not in columns and "alt" not in columns and "ref" in columns:
        columns["other_allele"] = columns["ref"]
