import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import finecal as fc
from tests.builders import EXAMPLE, PANEL

GWAS = EXAMPLE / "gwas.tsv.gz"
REGION = ["--region", "20:2000000-2200000"]


def table(path):
    return pl.read_csv(path, separator="\t", null_values="NA")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="There is no device that is always full")
@pytest.mark.parametrize("words", [["--help"], ["simulate", "variants", "--variants=9", "--out=-"]])
def test_a_full_disk_behind_standard_output_gives_one_message(words):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [sys.executable, "-m", "finecal", *words],
            stdout=full,
            stderr=subprocess.PIPE,
            text=True,
        )
    assert done.returncode == 2
    (message,) = done.stderr.splitlines()
    assert "cannot be written (No space left on device)" in message


def test_help_needs_no_numerical_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "finecal", "run", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "--coverage-model" in done.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "scipy", "polars", "numba"}


@pytest.mark.parametrize("user_cache", [True, False])
def test_kernels_run_from_a_read_only_package(tmp_path, user_cache):
    """A file where a cache folder should be stops even root from writing there."""
    package = shutil.copytree(
        Path(fc.__file__).parent, tmp_path / "finecal", ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in [package, *filter(Path.is_dir, list(package.rglob("*")))]:
        (folder / "__pycache__").touch()
    home = tmp_path / "home"
    home.mkdir() if user_cache else home.touch()
    script = (
        "import finecal.ld.dosages as ld, finecal as fc; assert fc.LD.from_genotypes([[0, 0.5]]).known.all();"
        "print(ld.__file__, len(ld._centre_and_scale.stats.cache_hits))"
    )
    environment = {"HOME": str(home), "PYTHONPATH": str(tmp_path), "PATH": os.environ["PATH"]}
    outputs = [
        subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
        for _ in range(2)
    ]
    assert outputs == [f"{package / 'ld/dosages.py'} {hits}\n" for hits in (0, int(user_cache))]


def test_example_prints_a_summary_and_the_command_that_repeats_it(cli, tmp_path):
    done = cli("example", "--out", tmp_path / "a b")
    assert (done.status, done.out) == (0, "")
    assert "simulated" in done.err
    assert "rs6040753" in done.err
    before = (tmp_path / "a b" / "signals.tsv").read_bytes()
    assert cli(*shlex.split(done.err.split("That was: finecal")[1])).status == 0
    assert (tmp_path / "a b" / "signals.tsv").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.tsv"], ["absent.tsv", "no such file"]),
        ([GWAS, "--column", "p=PVAL"], ["no column PVAL", "BETA"]),
        ([GWAS, "--column", "pval=P"], ["--column key"]),
        ([GWAS, "--column", "P"], ["KEY=NAME"]),
        ([GWAS, "--ld", "absent"], ["absent", "no such file"]),
        ([GWAS, "--level", "95"], ["--level", "between 0 and 1"]),
        ([GWAS, "--region", "20"], ["CHR:START-END"]),
        ([GWAS, "--population", "EUR"], ["needs --ld"]),
        ([GWAS, "--ld", PANEL, "--population", "EUR"], ["needs --panel"]),
        ([GWAS, "--ld", PANEL, "--ld", PANEL], ["--ld was given 2 times"]),
        ([GWAS, "--cases", "5"], ["--controls"]),
        ([GWAS, "--coverage-model", "publised"], ["Did you mean published"]),
        ([GWAS, "--annotation", "a.bed:many"], ["FILE:FOLD"]),
        ([GWAS, "eur2.pgen", "--ld", "eur1.pgen"], ["{chrom}"]),
        ([GWAS, GWAS], ["given twice"]),
        ([PANEL], ["--select"]),
    ],
)
def test_bad_input_is_one_message_and_leaves_nothing_behind(cli, tmp_path, arguments, words):
    assert cli("run", *arguments, "--out", tmp_path / "out").refused(*words)
    assert not (tmp_path / "out").exists()


def test_a_panel_with_none_of_the_variants(cli, genome, tmp_path):
    table(GWAS).with_columns(CHR=pl.lit("X")).write_csv(tmp_path / "x.csv")
    assert cli("run", tmp_path / "x.csv", "--ld", genome[1], "--out", tmp_path / "out").refused(
        "no variant in common"
    )


def test_a_table_never_replaces_an_input_or_a_strangers_file(cli, tmp_path):
    assert cli("convert", GWAS, "--out", tmp_path / "own.tsv").status == 0
    assert cli("convert", tmp_path / "own.tsv", "--out", tmp_path / "own.tsv").refused(
        "is an input"
    )
    assert cli("effects", GWAS, "--out", tmp_path / "own.tsv").refused("not this command's own")


def test_simulated_variants_go_through_effects(cli, tmp_path):
    gwas, out = tmp_path / "gwas.tsv", tmp_path / "effects.tsv"
    assert cli("simulate", "variants", "--variants", "50,000", "--out", gwas).status == 0
    assert "Correction: mixture." in cli("effects", gwas, "--out", out, "--method", "fiqt").err
    expected = fc.correct_effects(
        fc.simulate_variants(50_000), method=["default", "fiqt"], every_row=False
    )
    for name in ("beta_corrected", "se_corrected", "beta_corrected_low", "beta_fiqt"):
        assert table(out)[name].to_list() == pytest.approx(expected[name].to_list())
    assert cli("effects", gwas, "--out", out, "--all").status == 0
    assert len(table(out)) == 50_000
    assert "No variant has p < 1e-200" in cli("effects", gwas, "--out", out, "--alpha", 1e-200).err
    assert table(out).is_empty()
    assert cli("effects", gwas, "--out", out, "--method", "umvcue").refused("--replication")


@pytest.mark.parametrize(
    "arguments",
    [
        [
            "locus",
            PANEL,
            *REGION,
            "--study",
            "9000:9000",
            "--study",
            "5000:7000",
            "--odds-ratio",
            1.4,
            "--frequency",
            0.3,
            "--genotyping",
            "array:0.05",
        ],
        [
            "locus",
            PANEL,
            *REGION,
            "--study",
            "6000",
            "--beta",
            0.3,
            "--frequency",
            0.3,
            "--individuals",
        ],
        ["genome", PANEL, "--blocks", 8, "--causal", 1, "--heritability", 0.004],
    ],
)
def test_run_finds_the_cause_in_what_simulate_writes(cli, tmp_path, arguments):
    done = cli("simulate", *arguments, "--out", tmp_path)
    assert cli(*shlex.split(done.err.split("To analyse it: finecal")[1])).status == 0
    truth = table(next(tmp_path.glob("truth.*"))).filter(pl.col("causal_beta") != 0)
    assert truth["pos"].item() in fc.load(tmp_path / "results").variants["pos"]


def test_plan_from_haplotypes_and_from_a_folder(cli, example, tmp_path):
    grid = ["--odds-ratio", "1.2,1.5", "--frequency", "0.3", "--n", "20,000", "--replicates", 20]
    assert (
        cli(
            "plan",
            PANEL,
            *REGION,
            *grid,
            "--out",
            tmp_path / "p.tsv",
            "--figure",
            tmp_path / "p.svg",
        ).status
        == 0
    )
    assert table(tmp_path / "p.tsv").select("odds_ratio", "n").unique().sort(
        "odds_ratio"
    ).rows() == [(1.2, 20_000), (1.5, 20_000)]
    assert (tmp_path / "p.svg").exists()
    assert table(cli("plan", example[0]).out.encode())["replication_n"].count() == 4
    assert cli("plan", example[0], "--frequency", 0.2).refused("does not apply")
