"""The program's names, as words for a reader of the page who has never run it."""

import re
from collections.abc import Iterable

from markupsafe import Markup, escape

from finecal.report.columns import COLUMNS
from finecal.report.findings import file_name
from finecal.results.provenance import Record

_WORDS = {
    "mixture": "a distribution of effects fitted to the file",
    "mixture_truncated": "a distribution of effects fitted to the rows that it has",
    "built_in_prior": "finecal’s built-in prior",
    "conditional_mean": "the mean of the likelihood given significance",
    "adjusted_coverage": "the set’s coverage",
    "pip": "PIP",
}
# Not inside a file's name. "mixture" is also a word, so it counts only where a note names it.
_NAMES = re.compile(rf"(?<![\w./-])({'|'.join(_WORDS)})(?<!a mixture)(?![\w-]|\.\w)")
_FLAG_WORDS = {"ld": "LD", "mhc": "MHC", "n": "N"}
_READ_AS = {
    "p": "p-value", "neglog10p": "−log₁₀ p", "z": "z-score", "chisq": "χ²",
    "maf": "Minor allele frequency", "n_effective": "Effective sample size",
    "ci_low": "Lower confidence limit", "ci_high": "Upper confidence limit",
    "info": "Imputation quality",
}  # fmt: skip


def in_words(text: str) -> Markup:
    """A note or a flag's meaning, with options set as code."""
    plain = escape(_NAMES.sub(lambda name: _WORDS[name[1]], text))
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(plain)))


def flag_label(flag: str) -> str:
    return " ".join(_FLAG_WORDS.get(word, word) for word in flag.split("_"))


def column_label(key: str) -> str:
    """What a column of the user's file was read as."""
    heading = COLUMNS[key].heading if key in COLUMNS else key.replace("_", " ").capitalize()
    return _READ_AS.get(key, heading)


def without_folders(texts: Iterable[str], record: Record) -> list[str]:
    """A page is sent to others, who need not learn where the files were kept."""
    paths = {source["file"] for source in (*record["inputs"], *record["panels"])}
    shown = list(texts)
    for path in sorted(paths, key=len, reverse=True):
        shown = [text.replace(path, file_name(path)) for text in shown]
    return shown
