"""The page of a comparison of two traits: its pairs of signals, and plots of the likeliest."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from finecal import defaults
from finecal.coloc.evidence import Side
from finecal.coloc.hypotheses import BANDS, CAUSAL, SharingPrior
from finecal.errors import require
from finecal.finemap.flags import FLAGS
from finecal.io.tables import COMPRESSIONS, is_stream
from finecal.reference.chain import Chain
from finecal.report.document import packed, render_document
from finecal.report.figure import Spec
from finecal.report.findings import file_name
from finecal.report.plots.pairs import pair_figures
from finecal.report.wording import without_folders

MOST_PAIRS = 100
_MARK = b"finecal colocalisation</p>"
_HEAD = 2**16


def page_beside(table: Path) -> Path | None:
    """Where the page goes, for a table that is written to a file."""
    if is_stream(table):
        return None
    require(table.suffix.lower() != ".html", f"{table}: `out` names the table, such as pairs.tsv.")
    compressed = table.suffix in COMPRESSIONS
    return (table.with_suffix("") if compressed else table).with_suffix(".html")


def is_coloc_page(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _MARK in file.read(_HEAD)


def render_coloc_page(
    pairs: pl.DataFrame,
    sides: Sequence[Side],
    chain: Chain | None,
    prior: SharingPrior,
    notes: Sequence[str],
    files: Sequence[str],
) -> str:
    """`files` are the other paths that the notes may name."""
    names = [file_name(side.name) or side.name for side in sides]
    if names[0] == names[1]:
        names = [f"{name} ({end})" for name, end in zip(names, ("first", "second"), strict=True)]
    rows, loci = pairs.head(MOST_PAIRS).rows(named=True), []
    for end, side in enumerate(sides, 1):
        places = {(place.trait, str(place.region)): place for place in side.places}
        wanted = [places[row[f"trait_{end}"], row[f"locus_{end}"]] for row in rows]
        read = {locus.place: locus for locus in side.read([*dict.fromkeys(wanted)])}
        loci.append([read[place] for place in wanted])

    layouts, data = dict[str, Spec](), dict[str, str]()
    for number, (row, *both) in enumerate(zip(rows, *loci, strict=True), 1):
        row["names"] = [row[f"trait_{end}"] or name for end, name in enumerate(names, 1)]
        row["flags"] = [(row[f"flags_{end}"] or "").split(";") for end in (1, 2)]
        signals = row["signal_1"], row["signal_2"]
        titles = [f"{name}, signal {n}" for name, n in zip(row["names"], signals, strict=True)]
        figures = pair_figures(both, signals, titles, chain)
        keys = {kind: _key(figure.layout) for kind, figure in figures.items()}
        layouts |= {keys[kind]: figure.layout for kind, figure in figures.items()}
        about = {"values": pl.DataFrame([figures["regional"].values]), "keys": pl.DataFrame([keys])}
        data[str(number)] = packed({**figures["regional"].data, **about})
    paths = [{"file": path} for path in (*files, *(side.name for side in sides))]
    return render_document(
        "coloc.html",
        title=" and ".join(names),
        figures={},
        layouts=layouts,
        data=data,
        pairs=rows,
        total=len(pairs),
        shared=(pairs["h4"] >= defaults.SHARED).sum(),
        distinct=(pairs["h3"] >= defaults.SHARED).sum(),
        threshold=defaults.SHARED,
        prior=prior,
        causal=CAUSAL,
        bands=BANDS,
        flags=FLAGS,
        notes=without_folders(notes, {"inputs": paths, "panels": []}),
        version=defaults.VERSION,
    )


def _key(layout: object) -> str:
    return hashlib.sha256(json.dumps(layout).encode()).hexdigest()[:8]
