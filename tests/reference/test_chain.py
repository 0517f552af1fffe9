import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import finecal as fc
from finecal.reference.chain import read_chain
from finecal.regions import Region

# 11–20 go to 111–120, 26–30 to 121–125, and 41–50 to the other strand of 300–291.
CHAIN = """# a comment
chain 9 chr1 1000 + 10 30 chr1 1000 + 110 125 1
10\t5\t0
5

chain 5 chr1 1000 + 40 50 chr1 1000 - 700 710 2
10

chain 1 chr1 1000 + 10 12 chr1_alt 50 + 0 2 3
2
"""


def chain_of(folder, text):
    (folder / "a.chain").write_text(text)
    return read_chain(folder / "a.chain")


def lifted(chain, pos, effect="A", other="C", chrom="1"):
    row = {"chrom": [chrom], "pos": [pos], "effect_allele": [effect], "other_allele": [other]}
    return chain.lift(pl.DataFrame(row)).row(0)


def test_positions_move_with_their_block_and_alleles_with_its_strand(tmp_path):
    chain = chain_of(tmp_path, CHAIN)
    moved = [lifted(chain, pos)[1] for pos in (10, 11, 20, 21, 25, 26, 30, 31)]
    assert moved == [None, 111, 120, None, None, 121, 125, None]
    assert lifted(chain, 11, "AT", "A") == ("1", 111, "AT", "A")
    assert lifted(chain, 41) == ("1", 300, "T", "G")
    assert lifted(chain, 50, "A", "T") == ("1", 291, "T", "A")
    assert lifted(chain, 45, "AT", "A")[:2] == lifted(chain, 11, chrom="2")[:2] == (None, None)
    assert lifted(chain.inverse(), 300, "T", "G") == ("1", 41, "A", "C")


def test_a_region_leaves_behind_what_moves_far_away(tmp_path):
    chain = chain_of(tmp_path, CHAIN)
    assert chain.lift_region(Region("1", 1, 60)) == Region("1", 111, 125)
    assert chain.lift_region(Region("1", 30, 44)) == Region("1", 297, 300)
    assert chain.lift_region(Region("1", 21, 25)) is None


@given(
    st.lists(
        st.tuples(*[st.integers(0, 60)] * 2, st.integers(1, 20), st.booleans()),
        min_size=1,
        max_size=6,
        unique=True,
    )
)
def test_lifting_agrees_with_a_walk_over_every_base(tmp_path_factory, blocks):
    text, homes = "", {}
    for start, other, size, turned in blocks:
        text += f"chain 1 1 99 + {start} {start + size} 1 99 {'+-'[turned]} {other} {other + size}\n{size}\n"
        for step in range(1, size + 1):
            homes.setdefault(start + step, []).append(
                100 - other - step if turned else other + step
            )
    chain = chain_of(tmp_path_factory.mktemp("chain"), text)
    new = chain.lift(pl.DataFrame({"chrom": "1", "pos": np.arange(1, 99)}))["pos"]
    assert new.to_list() == [
        homes[p][0] if len(homes.get(p, ())) == 1 else None for p in range(1, 99)
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CHAIN.replace("10\t5\t0", "10\t6\t0"), "line 4 does not fit"),
        (CHAIN.replace("10\t5\t0", "10\t5"), "line 3 does not fit"),
        (CHAIN[: CHAIN.index("5\n\n")], "truncated"),
        ("chr1\t10\t20\n", "is no chain file"),
        ("# nothing\n", "holds no chain"),
    ],
)
def test_a_faulty_chain_is_refused(tmp_path, text, message):
    with pytest.raises(fc.InputError, match=message):
        chain_of(tmp_path, text)


@pytest.mark.parametrize("name", ["GRCh37_to_GRCh38", "GRCh38_to_GRCh37"])
def test_one_study_lifts_onto_its_published_positions_on_the_other_build(data, name):
    chain = read_chain(data / f"reference/{name}.chain.gz")
    chain = chain if name.startswith("GRCh37") else chain.inverse()
    old = pl.read_csv(data / "gwas/ileus_chr1_b37.tsv.gz", separator="\t", infer_schema=False)
    new = pl.read_csv(data / "gwas/ileus_chr1_b38.tsv.gz", separator="\t", infer_schema=False)
    moved = chain.lift(old.select("SNP", chrom="#CHROM", pos=pl.col("BP").cast(int)))
    both = moved.filter(pl.col("SNP").str.starts_with("rs")).join(new, on="SNP")
    assert len(both) > 1000
    assert (both["pos"] == both["variant_pos"].cast(int)).all(ignore_nulls=False)
