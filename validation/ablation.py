"""What each part of the model buys: its world is run again with that part switched off."""

from argparse import Namespace
from collections.abc import Iterator
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from finecal.finemap.candidates.curvature import Curvature
from validation.calibration import PART
from validation.pages import percent, rate, table
from validation.worlds import running
from validation.worlds.catalogue import WORLDS
from validation.worlds.genotypes import SPLITS
from validation.worlds.instances import Instance, instance
from validation.worlds.scoring import figures, score


class Part(NamedTuple):
    name: str
    world: str
    target: str
    """What is replaced, under `finecal`."""
    stand_in: object


def _whole_sample(n: np.ndarray, *_: object) -> tuple[np.ndarray, bool]:
    return np.ones(len(n)), False


PARTS = [
    Part("untested candidates", "missing", "reference.union._FEWEST_COPIES", 1e9),
    Part(
        "leaving out bad rows", "bad_rows", "finemap.candidates.contradictions._CONTRADICTED", 1e9
    ),
    Part(
        "each variant's share",
        "uneven_n",
        "finemap.candidates.reported.sample_shares",
        _whole_sample,
    ),
    Part(
        "each variant's share",
        "imputed",
        "finemap.candidates.reported.sample_shares",
        _whole_sample,
    ),
    Part("a linear z", "disease", "pipeline.candidates.curvature_of", lambda *_: Curvature()),
    Part(
        "variants with no LD",
        "thin_panel",
        "finemap.fit.odds_of_being_cause",
        lambda _, off, *__: 0.0 * off,
    ),
    Part(
        "the panel's misfit", "mixed", "finemap.preparation.fitted_error", lambda study: study.error
    ),
    Part("the learned prior", "inflated", "pipeline.estimates.BUILT_IN_MEGABASES", np.inf),
    Part("naming only sure signals", "some", "finemap.model.causes._DOUBT_PER_MISS", 10),
]


def without(part: Part, made: Instance) -> running.Tables:
    with patch(f"finecal.{part.target}", part.stand_in):
        return running.kept(made, part.target)


def run(options: Namespace) -> Iterator[tuple[str, str]]:
    rows = []
    for part in PARTS[:2] if options.quick else PARTS:
        whole = instance(WORLDS[part.world], SPLITS["quick" if options.quick else "report"])
        made, row = whole.part(PART), {"part": part.name, "world": f"`{part.world}`"}
        both = [score(t, made.truth()) for t in (running.kept(whole).of(made), without(part, made))]
        found = [figures(scored) for scored in both]
        columns = {
            "sets that held a cause": [rate(scored.signals["holds"]) for scored in both],
            "median size": [f"{each['median_size']:g}" for each in found],
            "causes found": [str(each["found"]) for each in found],
            "`pip` over 0.9 and causal": [percent(each["confident_causal"]) for each in found],
        }
        rows.append(row | {name: " → ".join(pair) for name, pair in columns.items()})
    yield "ablation", table(rows)
