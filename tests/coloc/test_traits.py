"""Results folders and plain summary statistics, on real haplotypes."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import finecal as fc
from tests import builders

SHIFT = 1237


def best(pairs):
    return pairs.row(0, named=True)


@pytest.mark.parametrize("size", [10.0, -10.0])
def test_a_shared_cause_is_found_with_its_direction(locus, panel, disease, size):
    gwas = locus.gwas((size,), seed=2)
    rng = np.random.default_rng(0)
    pair = best(
        fc.colocalise(disease, builders.swap_alleles(gwas, rng.random(len(gwas)) < 0.5), ld=panel)
    )
    assert pair["h4"] > 0.95
    assert pair["same_direction"] == (size > 0)
    assert pair["z_1"] > 8
    assert pair["z_2"] * np.sign(size) > 6


def test_distinct_causes_are_told_apart(locus, panel, disease):
    pair = best(fc.colocalise(disease, locus.gwas((10.0,), 2, locus.causal[1:]), ld=panel))
    assert pair["h3"] > 0.99


def test_a_partners_second_signal_can_be_the_shared_one(locus, panel, disease):
    pairs = fc.colocalise(disease, locus.gwas((9.0, 20.0), seed=2), ld=panel)
    assert pairs["signal_2"].to_list() == [2, 1]
    assert pairs["h4"][0] > 0.9
    assert pairs["h3"][1] > 0.99


def test_a_partner_with_nothing_significant_still_gets_an_answer(locus, panel, disease):
    def observed(size):
        """Noise in which the disease's cause has just this z."""
        noise, r = locus.z((0.0,), seed=2), locus.ld.correlations(np.array(locus.causal[:1]))[0]
        return locus.gwas().with_columns(
            beta=(noise + (size - noise[locus.causal[0]]) * r) * locus.se
        )

    weak, null = (best(fc.colocalise(disease, observed(z), ld=panel)) for z in (4.8, 0.0))
    assert weak["h4"] > 0.8
    assert "weak" in weak["flags_2"]
    assert null["h1"] > 0.9


def test_plain_statistics_give_what_their_own_run_at_those_loci_does(locus, panel, disease):
    gwas, loci = locus.gwas((7.0,), seed=2), fc.load(disease).signals["locus"].to_list()
    result = fc.run(gwas, ld=panel, region=loci)
    assert fc.colocalise(disease, gwas, ld=panel).equals(fc.colocalise(fc.load(disease), result))


def test_a_shared_cause_that_each_file_lacks_is_still_one_cause(locus, panel):
    """The files have no close proxy in common either, so their best variants differ."""
    r2 = locus.ld.correlations(np.array(locus.causal[:1]))[0] ** 2
    close = np.argsort(-r2, kind="stable")[: (r2 > 0.8).sum()]
    first, second = (
        locus.gwas((12.0,), seed).filter(
            ~np.isin(np.arange(len(r2)), [locus.causal[0], *close[seed::2]])
        )
        for seed in (0, 1)
    )
    pair = best(fc.colocalise(first, second, ld=panel))
    assert pair["top_1"] != pair["top_2"]
    assert pair["h4"] > 0.9
    assert pair["same_direction"]
    assert pair["pos"] in locus.variants["pos"][close]
    assert pair["mass_compared"] > 0.99


def test_the_direction_is_unknown_if_a_file_does_not_say_which_allele(locus, disease):
    names = {"effect_allele": "allele1", "other_allele": "allele2", "eaf": "maf"}
    gwas = locus.gwas((10.0,), seed=2).rename(names).drop("maf")
    pair = best(fc.colocalise(disease, gwas))
    assert pair["h4"] > 0.9
    assert (pair["same_direction"], pair["z_2"]) == (None, None)


@pytest.fixture
def moved(locus, tmp_path):
    """A second trait on another build, and chains to and from that."""
    for name, start, other in (("there", 0, SHIFT), ("back", SHIFT, 0)):
        ends = (f"chr20 90000000 + {at} {at + 80_000_000}" for at in (start, other))
        (tmp_path / name).write_text(f"chain 1 {' '.join(ends)} 1\n80000000\n")
    return locus.gwas((10.0,), seed=2).with_columns(pl.col("pos") + SHIFT)


@pytest.mark.parametrize("fine_mapped", [False, True])
@pytest.mark.parametrize("way", ["there", "back", "rsids"])
def test_another_build_gives_the_same_answer(locus, disease, moved, tmp_path, way, fine_mapped):
    second = moved if way == "rsids" else moved.drop("id")
    second = fc.run(second) if fine_mapped else second
    pair = best(fc.colocalise(disease, second, lift=None if way == "rsids" else tmp_path / way))
    same = best(fc.colocalise(disease, locus.gwas((10.0,), seed=2)))
    assert pair["h4"] == pytest.approx(same["h4"], abs=1e-3)
    assert (pair["pos"], pair["same_direction"]) == (same["pos"], True)


def test_the_chain_to_the_panel_also_serves_between_the_sides(
    locus, panel, disease, moved, tmp_path
):
    pair = best(fc.colocalise(disease, moved.drop("id"), ld=panel, chain=tmp_path / "back"))
    same = best(fc.colocalise(disease, locus.gwas((10.0,), seed=2), ld=panel))
    assert pair["h4"] == pytest.approx(same["h4"], abs=0.01)
    assert pair["variants"] == same["variants"]


def test_builds_that_nothing_lines_up_are_refused(disease, moved):
    with pytest.raises(fc.InputError, match=r"different genome builds.*`lift`"):
        fc.colocalise(disease, moved.drop("id"))


def test_traits_that_do_not_overlap_give_an_empty_table(locus, disease, caplog):
    elsewhere = locus.gwas().with_columns(chrom=pl.lit("3"))
    for second in (elsewhere, fc.run(elsewhere)):
        assert "h4" in (pairs := fc.colocalise(disease, second))
        assert pairs.is_empty()
    assert fc.colocalise(disease, disease, region="3:1-100").is_empty()


@pytest.fixture(scope="module")
def genes(locus, panel, tmp_path_factory):
    """A folder of two genes' QTLs. Only the second's cause is the disease's."""
    runs = {
        "other": fc.run(locus.gwas((10.0,), 3, locus.causal[1:]), ld=panel),
        "target": fc.run(locus.gwas((-10.0,), 4), ld=panel),
    }
    tables = {
        name: pl.concat(
            getattr(result, name).with_columns(pl.col("signal") + number, trait=pl.lit(gene))
            for number, (gene, result) in enumerate(runs.items())
        )
        for name in ("signals", "evidence")
    }
    tables["traits"] = pl.DataFrame({"trait": [*runs, "silent"]})
    folder = tmp_path_factory.mktemp("genes")
    fc.Result.of(tables, runs["other"].record | {"qtl": {}}).write(folder, report=False)
    return folder


def test_either_side_may_hold_many_genes(disease, genes):
    forward, backward = fc.colocalise(disease, genes), fc.colocalise(genes, disease)
    assert forward["trait_2"].to_list() == backward["trait_1"].to_list() == ["target", "other"]
    assert forward["h4"].to_list() == pytest.approx(backward["h4"].to_list())
    assert forward["h4"][0] > 0.9 > 0.01 > forward["h4"][1]
    assert forward["same_direction"][0] is False


def test_plain_statistics_meet_each_gene_once(locus, panel, genes):
    pairs = fc.colocalise(genes, locus.gwas((12.0,), seed=1), ld=panel)
    assert pairs["trait_1"].to_list() == ["target", "other"]


def test_one_gene_can_be_selected_on_either_side(disease, genes):
    assert fc.colocalise(disease, genes, select="other")["trait_2"].to_list() == ["other"]
    assert fc.colocalise(genes, disease, select="other")["trait_1"].to_list() == ["other"]
    both = fc.colocalise(genes, genes, select=["target", "other"])
    assert both.select("trait_1", "trait_2").rows() == [("target", "other")]
    assert fc.colocalise(disease, genes, select="silent").is_empty()
    with pytest.raises(fc.InputError, match="no trait nope"):
        fc.colocalise(disease, genes, select="nope")


def test_exported_evidence_gives_the_same_answers(cli, disease, genes, tmp_path):
    for folder, name in ((disease, "disease.tsv"), (genes, "genes.tsv.gz")):
        assert cli("export", folder, "--format", "lbf", "--out", tmp_path / name).status == 0
    header = (tmp_path / "disease.tsv").read_text().partition("\n")[0].split("\t")
    assert header[:5] == ["molecular_trait_id", "region", "variant", "chromosome", "position"]
    assert header[5:] == [f"lbf_variable{number}" for number in range(1, 11)]
    stored = fc.colocalise(disease, genes)
    exported = fc.colocalise(tmp_path / "disease.tsv", tmp_path / "genes.tsv.gz")
    assert exported.select("trait_2", "pos", "variants").equals(
        stored.select("trait_2", "pos", "variants")
    )
    assert exported["h4"].to_list() == pytest.approx(stored["h4"].to_list(), abs=1e-5)


def test_the_command_writes_the_table_and_replaces_only_its_own(cli, disease, genes, tmp_path):
    out = tmp_path / "pairs.tsv"
    for _ in range(2):
        done = cli("coloc", disease, genes, "--out", out, "--p12", "1e-5", "--no-report")
        assert done.status == 0
        assert "Of 2 pairs of signals, 1 probably shares a cause" in done.err
    written = pl.read_csv(out, separator="\t", null_values="NA")
    assert written["h4"].equals(fc.colocalise(disease, genes, p12=1e-5)["h4"])
    for command in (["coloc", disease, genes], ["export", disease, "--format", "lbf"]):
        assert cli(*command, "--out", disease / "signals.tsv").refused("not this command's own")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--p12", "5"], ["--p12", "probability"]),
        (["--ld", "panel.bed"], ["--ld", "already fine-mapped"]),
        (["--select", "gene"], ["one trait", "--select"]),
        (["--lift", "nowhere.chain"], ["nowhere.chain", "no such file"]),
        (["--n", "1", "--n", "2", "--n", "3"], ["--n", "two sides"]),
    ],
)
def test_options_that_cannot_apply_are_refused(cli, disease, options, words):
    assert cli("coloc", disease, disease, "--out", "-", *options).refused(*words)


def test_a_folder_from_before_evidence_was_kept_must_be_run_again(cli, disease, tmp_path):
    old = Path(__file__).parents[1] / "results" / "format_1"
    assert cli("coloc", disease, old, "--out", "-").refused("format_1", "Run it again")
    assert cli("export", old, "--format", "lbf", "--out", "-").refused("Run it again")
    fc.load(old).write(tmp_path / "rewritten", report=False)
    assert cli("coloc", tmp_path / "rewritten", disease, "--out", "-").refused("Run it again")
