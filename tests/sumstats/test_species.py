import numpy as np
import polars as pl
import pytest

import finecal as fc
from finecal.errors import Notes
from finecal.options.reading import ReadOptions
from finecal.regions import HUMAN, Region, Species
from finecal.sumstats.reader import read


def genome(ends):
    """Fifty variants along each chromosome, up to its end."""
    return pl.concat(
        pl.DataFrame({"chr": name, "pos": np.linspace(end // 50, end, 50).astype(int), "p": 0.5})
        for name, end in ends.items()
    )


def names_in(table, **options):
    reading = read(table, ReadOptions(**options), Notes())
    return reading.store.frame()["chrom"].unique(
        maintain_order=True
    ).to_list(), reading.species.human


@pytest.mark.parametrize(
    "ends",
    [
        {"23": 52e6, "24": 62e6, "29": 51e6, "X": 139e6},
        {"23": 62e6, "24": 42e6, "26": 44e6},
        {"23": 46e6, "24": 42e6, "25": 37e6},
        {"23": 3e6, "24": 3e6, "X": 3e6},
        {"6": 149e6, "14": 125e6},
        {"2L": 23e6, "X": 23e6},
        {"II": 15e6, "X": 17e6},
        {"23": 6e6, "Z": 82e6},
        {"Scaffold_7": 1e6},
        {"NC_037328.1": 150e6},
    ],
    ids=["cattle", "sheep", "zebrafish", "part", "mouse", "fly", "worm", "hen", "draft", "refseq"],
)
def test_a_file_that_cannot_be_human_keeps_its_names_and_is_said_to(ends, caplog):
    assert names_in(genome(ends)) == (list(ends), False)
    assert "cannot be human" in caplog.text


@pytest.mark.parametrize(
    ("ends", "names"),
    [
        ({"23": 155e6, "24": 28e6, "25": 2.6e6, "26": 16_000}, ["X", "Y", "MT"]),
        ({"23": 155e6, "25": 16_000}, ["X", "MT"]),
        ({"NC_000006.12": 170e6, "NC_000023.10": 5e6, "NC_012920.1": 16_000}, ["6", "X", "MT"]),
        (
            {"CHR1": 249e6, "chrx": 5e6, "6_cox_hap2": 4e6, "99": 100},
            ["1", "X", "6_cox_hap2", "99"],
        ),
    ],
)
def test_a_human_file_gets_the_usual_names(ends, names, caplog):
    assert names_in(genome(ends)) == (names, True)
    assert not caplog.text


def test_the_user_has_the_last_word_on_the_species():
    assert names_in(genome({"23": 5e6}), species="other") == (["23"], False)
    assert names_in(genome({"23": 5e6, "29": 5e6}), species="human") == (["X", "29"], True)


def test_a_variant_listed_on_both_23_and_x_is_a_repeat(caplog):
    table = fc.read_sumstats({"chr": ["23", "X"], "pos": [5, 5], "snp": ["a", "a"], "z": [1, 1]})
    assert table["chrom"].to_list() == ["X"]
    assert "both 23 and X" in caplog.text


def test_other_files_follow_the_gwas_in_numbers_and_letter_case():
    plant = Species(human=False, spellings=("Scaffold_7", "23"))
    assert [plant.chromosome(name) for name in ("chr23", "SCAFFOLD_7", "2l")] == [
        "23", "Scaffold_7", "2L",
    ]  # fmt: skip
    assert [Region.parse("23:1-9", species).chrom for species in (plant, HUMAN)] == ["23", "X"]


def test_a_chromosome_is_renamed_in_rows_that_have_no_position():
    assert names_in(genome({"23": 5e6}).drop("pos")) == (["X"], True)
