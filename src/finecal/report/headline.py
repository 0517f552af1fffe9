"""A run's findings in a few sentences, for the page, a notebook and the terminal."""

from collections.abc import Iterator

from finecal.errors import counted
from finecal.report.findings import Findings, percent, some_signals
from finecal.results.provenance import Record


def resolution(found: Findings) -> Iterator[str]:
    """How small the sets are. Nothing is claimed for a signal whose cause may be no candidate."""
    if found.unresolved:
        around = some_signals(found.unresolved, found.signals)
        sets = "its set" if found.unresolved == 1 else "their sets"
        yield f"Too few variants are known around {around}, so {sets} may well miss the cause."
    if found.signals == found.sized == 1:
        yield f"Its set has {counted(int(found.median_size or 0), 'variant')}."
    elif found.sized:
        noun = "other signal" if found.unresolved else "signal"
        small = counted(found.small, noun) if found.small else f"No {noun}"
        be, have = ("is", "has a set") if found.small < 2 else ("are", "have sets")
        claim = f"{be} resolved to" if found.checked else f"{have} of"
        yield f"{small} {claim} fewer than ten variants."


def coverage(record: Record, found: Findings) -> Iterator[str]:
    """How many sets reached their level, fell short, or could not be checked."""
    level, total = percent(record["options"]["level"]), found.signals

    def where(count: int) -> str:
        return "" if total == 1 else f" for {some_signals(count, total)}"

    if reached := found.reached:
        yield f"The adjusted set reaches {level} coverage{where(reached)}."
    if found.short:
        subject = "It" if reached else "The adjusted set"
        yield f"{subject} falls short of {level}{where(found.short)}."
    if not record["panels"]:
        yield "With no LD panel, each locus has one standard set, and its coverage is unknown."
    elif found.checked < total:
        yield f"Coverage is unknown{where(total - found.checked)}."


def typical(found: Findings) -> Iterator[str]:
    if found.sized > 1 and found.median_size is not None:
        size = f"{found.median_size:,.1f}".removesuffix(".0")
        among = " of those that could be fine-mapped" * bool(found.unresolved)
        yield f"The median set{among} has {size} variant{'s' * (size != '1')}."
    if found.shrinkage is not None and found.shrinkage >= 0.005:
        effect = "effect" if found.signals == 1 else "typical effect"
        yield f"Correcting for the winner’s curse takes {found.shrinkage:.0%} off the {effect}."
