import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from finecal.alleles import align, trim_alleles

SCHEMA = {"pos": pl.Int64, "effect_allele": pl.String, "other_allele": pl.String, "eaf": pl.Float64}


def table(rows):
    return pl.DataFrame([(*row, None)[:4] for row in rows], SCHEMA, orient="row")


def outcome(ours, theirs, flipped=0, forward=0):
    """The target, sign and certainty of our one variant, among some SNPs on either strand."""
    others = [(100 + i, "A", "G") for i in range(flipped + forward)]
    mine = [(pos, "T", "C") for pos, *_ in others[:flipped]] + others[flipped:]
    found = align(table([(1, *ours), *mine]), table([*((1, *t) for t in theirs), *others]), ["pos"])
    if 0 not in found.rows:
        return None
    return found.targets[0], found.signs[0], found.settled[0]


@pytest.mark.parametrize(
    ("ours", "sign"),
    [
        (("A", "G"), 1), (("G", "A"), -1), (("T", "C"), 1), (("C", "T"), -1),
        (("A", None), 1), (("G", None), -1), (("T", None), 1), (("C", None), -1),
    ],
)  # fmt: skip
def test_either_order_either_strand_and_no_other_allele(ours, sign):
    assert outcome(ours, [("A", "G")]) == (0, sign, True)


def test_other_alleles_are_another_variant():
    assert outcome(("A", "C"), [("A", "G")]) is None


def test_no_alleles_match_without_a_sign():
    assert outcome((None, None), [("A", "G")]) == (0, 1, False)


def test_the_right_allele_of_a_multiallelic_site():
    assert outcome(("A", "T"), [("G", "A"), ("T", "A")], forward=30) == (1, -1, True)


@pytest.mark.parametrize(
    ("frequency", "flipped", "forward", "sign", "settled"),
    [
        (None, 0, 50, 1, True),
        (None, 50, 0, -1, True),
        (None, 25, 25, 1, False),
        (0.1, 25, 25, 1, True),
        (0.9, 25, 25, -1, True),
    ],
)
def test_palindromes_follow_the_strand_and_the_frequency(
    frequency, flipped, forward, sign, settled
):
    found = outcome(("A", "T", frequency), [("A", "T", 0.1)], flipped, forward)
    assert found == (0, sign, settled)


def test_a_palindrome_near_one_half_stays_unsettled_on_mixed_strands():
    assert not outcome(("C", "G", 0.49), [("C", "G", 0.52)], 25, 25)[2]


def test_an_insertion_is_not_the_deletion_with_the_same_strings():
    both = [("A", "AT"), ("AT", "A")]
    assert outcome(("AT", "A"), both, forward=30) == (1, 1, True)
    assert outcome(("AT", "A"), both[:1], forward=30) is None
    assert outcome(("AT", "A", 0.1), [("A", "AT", 0.1)]) is None


def test_an_indel_with_swapped_alleles_is_kept_when_its_frequency_agrees():
    assert outcome(("AT", "A", 0.9), [("A", "AT", 0.1)], forward=30) == (0, -1, True)


def test_indels_written_as_i_and_d():
    assert outcome(("I2", "D"), [("A", "AT")]) == (0, -1, True)
    assert outcome(("D", "I"), [("A", "AT")]) == (0, 1, True)


ROWS = st.lists(
    st.tuples(
        st.integers(1, 3),
        *[st.sampled_from([None, *"ACGTID", "AT", "<DEL>", ""])] * 2,
        st.none() | st.floats(0, 1),
    ),
    max_size=8,
)


@given(ROWS, ROWS)
def test_any_tables_match_one_to_one_at_the_same_sites(ours, theirs):
    found = align(table(ours), table(theirs), ["pos"])
    assert len(set(found.rows)) == len(set(found.targets)) == len(found.signs)
    assert [ours[i][0] for i in found.rows] == [theirs[i][0] for i in found.targets]
    assert set(np.abs(found.signs)) <= {1}


@pytest.mark.parametrize(
    ("padded", "trimmed"),
    [
        ((100, "CAA", "CA"), (100, "CA", "C")),
        ((100, "GAG", "GAAG"), (100, "G", "GA")),
        ((100, "CAT", "CGT"), (101, "A", "G")),
        ((100, "TCA", "TC"), (101, "CA", "C")),
        ((100, "A", "AT"), (100, "A", "AT")),
        ((100, "AC", "GT"), (100, "AC", "GT")),
        ((100, "<DEL>", "<INS>"), (100, "<DEL>", "<INS>")),
        ((None, "CAT", "CGT"), (None, "A", "G")),
        ((100, "CAT", None), (100, "CAT", None)),
    ],
)
def test_padding_is_trimmed_from_both_ends(padded, trimmed):
    schema = {"pos": pl.Int64, "other_allele": pl.String, "effect_allele": pl.String}
    variants = pl.DataFrame([(1, "A", "G"), padded], schema, orient="row")
    assert trim_alleles(variants).rows() == [(1, "A", "G"), trimmed]


def test_a_padded_variant_matches_its_short_form_in_either_table():
    padded = pl.DataFrame([(100, "CA", "CAA", 0.2), (200, "CGT", "CAT", 0.2)], SCHEMA, orient="row")
    short = pl.DataFrame([(100, "C", "CA", 0.2), (201, "A", "G", 0.8)], SCHEMA, orient="row")
    for tables in ((padded, short), (short, padded)):
        assert align(*tables, ["pos"]).signs.tolist() == [1, -1]
