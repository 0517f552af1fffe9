"""The quick study's verdict, and the comparison with susieR."""

import numpy as np
import polars as pl
import pytest

from tests.validation.test_scoring import TABLES, TRUTH
from validation.calibration import check
from validation.peers.susie import by_locus, differences
from validation.worlds.scoring import score


def sets(held, count):
    return pl.Series([True] * held + [False] * (count - held), dtype=pl.Boolean)


def test_the_check_allows_for_sampling_error():
    assert check(sets(233, 250)) is None


@pytest.mark.parametrize(("held", "count"), [(222, 250), (9300, 10_000), (0, 0)])
def test_the_check_fails_when_sets_clearly_fall_short_or_there_are_none(held, count):
    with pytest.raises(SystemExit):
        check(sets(held, count))


def test_a_cause_in_two_of_susies_sets_is_found_once_and_empty_loci_count():
    loci = pl.DataFrame({"trait": 0, "block": [0, 1]}).cast({"trait": pl.Int32})
    theirs = pl.DataFrame({"signal": [1, 1, 2, 3], "pos": [1, 2, 2, 3]}).join(loci[0], how="cross")
    assert by_locus(score(TABLES, TRUTH), loci, theirs).drop("trait", "block").rows() == [
        (1, 1, 1, 3, 2, 1),
        (1, 0, 0, 0, 0, 0),
    ]


def test_paired_errors_agree_with_a_bootstrap_of_loci():
    rng = np.random.default_rng(0)
    count = rng.integers(1, 4, 300)
    held = rng.binomial(count, 0.9)
    theirs = rng.binomial(held, 0.9)
    counts = pl.DataFrame({"sets": count, "held": held, "found": held}).with_columns(
        sets_susie=count, held_susie=theirs, found_susie=theirs
    )
    again = pl.DataFrame([differences(counts[rng.integers(300, size=300)]) for _ in range(400)])
    for name in ("held", "found"):
        spread = (again[name] - again[f"{name}_susie"]).std()
        assert differences(counts)[f"{name}_se"] == pytest.approx(spread, rel=0.12)
