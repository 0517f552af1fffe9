import gzip
import subprocess

import numpy as np
import polars as pl
import pytest
from bgen import BgenWriter
from hypothesis import given
from hypothesis import strategies as st

import finecal as fc
from finecal.alleles import align
from finecal.reference.moved import Moved
from finecal.reference.panel import Panel
from finecal.regions import Region
from tests import builders as b


def match(path, rows, **options):
    return b.prepared_panel(path, rows["chrom"][0], **options).match(rows)


def write_panel(kind, folder, variants, genotypes, program=None):
    """The options of `run` for these genotypes in one format."""
    stem = folder / "panel"
    if kind in ("bed", "prefix", "pattern"):
        path = b.write_bed(folder / "chr20_x", variants, genotypes)
        return {
            "ld": {"bed": path, "prefix": folder / "chr20_x", "pattern": folder / "chr{chrom}_x"}[
                kind
            ]
        }
    if kind.startswith("pgen"):
        return {"ld": b.write_pgen(stem, variants, genotypes, "dosages" in kind)}
    if "bgen" in kind:
        return {"ld": b.write_bgen(stem, variants, genotypes, "indexed" in kind)}
    if kind in ("npy", "text matrix", "labelled matrix"):
        r = np.corrcoef(genotypes)
        path = stem.with_suffix(".npy" if kind == "npy" else ".ld")
        if kind == "labelled matrix":
            pl.DataFrame(r, variants["id"].to_list()).insert_column(0, variants["id"]).write_csv(
                path
            )
            path.write_text("LD of our locus" + "," * len(r) + "\n" + path.read_text())
            variants[::-1].write_csv(folder / "list.csv")  # The row names give the order.
            return {"ld": path, "ld_samples": 300, "ld_variants": folder / "list.csv"}
        np.save(path, r) if kind == "npy" else np.savetxt(path, r, fmt="%.7f")
        b.write_bim(stem.with_suffix(".bim"), variants)
        return {"ld": path, "ld_samples": 300}
    path = b.write_vcf(
        stem.with_suffix(".vcf"),
        variants.with_columns(chrom=pl.lit("chr20")),
        genotypes,
        "DS" if "dosages" in kind else "GT",
    )
    if kind == "gzipped vcf":
        stem.with_suffix(".vcf.gz").write_bytes(gzip.compress(path.read_bytes()))
        return {"ld": stem.with_suffix(".vcf.gz")}
    if kind == "bcf":
        subprocess.run([program("bcftools"), "view", "-Ob", "-o", f"{stem}.bcf", path], check=True)
        subprocess.run([program("bcftools"), "index", f"{stem}.bcf"], check=True)
        return {"ld": stem.with_suffix(".bcf")}
    return {"ld": path}


GENOTYPES = ["bed", "pgen", "vcf", "gzipped vcf", "bcf", "bgen", "indexed bgen"]
KINDS = [
    *GENOTYPES,
    "prefix",
    "pattern",
    "pgen dosages",
    "vcf dosages",
    "npy",
    "text matrix",
    "labelled matrix",
]


@pytest.fixture(scope="module")
def two_signals(locus, tmp_path_factory):
    gwas = locus.gwas((11.0, -8.0))
    panel = b.write_bed(tmp_path_factory.mktemp("two") / "p", locus.variants, locus.genotypes)
    return gwas, fc.run(gwas, ld=panel)


@pytest.mark.parametrize("kind", KINDS)
def test_one_locus_gives_the_same_sets_from_every_panel_format(
    two_signals, locus, tmp_path, program, kind
):
    gwas, expected = two_signals
    result = fc.run(gwas, **write_panel(kind, tmp_path, locus.variants, locus.genotypes, program))
    assert b.sets_of(result) == b.sets_of(expected)
    assert np.allclose(
        result.signals["adjusted_coverage"], expected.signals["adjusted_coverage"], atol=2e-3
    )


@given(seed=st.integers(0, 10**6), strands=st.sampled_from([0.0, 0.02, 0.5, 1.0]))
def test_swaps_strand_flips_and_row_order_change_nothing_but_signs(
    locus, tmp_path_factory, seed, strands
):
    rng = np.random.default_rng(seed)
    gwas, folder = locus.gwas((8.0,)), tmp_path_factory.mktemp("swapped")
    expected = fc.run(gwas, ld=b.write_bed(folder / "plain", locus.variants, locus.genotypes))
    in_file, in_panel = rng.random((2, 400)) < 0.5
    changed = b.flip_strand(b.swap_alleles(gwas, in_file), rng.random(400) < strands)
    genotypes = np.where(in_panel[:, None], 2 - locus.genotypes, locus.genotypes)
    panel = b.write_bed(
        folder / "swapped",
        b.swap_alleles(locus.variants, in_panel),
        genotypes[:, rng.permutation(300)],
    )
    result = fc.run(changed[rng.permutation(400)], ld=panel)
    assert b.sets_of(result) == b.sets_of(expected)
    sign = -1 if in_file[gwas["id"].index_of(result.signals["id"].item())] else 1
    for name, factor in (
        ("pip", 1),
        ("adjusted_coverage", 1),
        ("beta", sign),
        ("beta_corrected", sign),
    ):
        assert result.signals[name].item() == pytest.approx(
            factor * expected.signals[name].item(), rel=1e-3
        )


@pytest.mark.parametrize("kind", GENOTYPES)
def test_missing_calls_and_monomorphic_variants(locus, tmp_path, program, kind):
    genotypes = locus.genotypes[:40, :299].copy()
    genotypes[np.random.default_rng(0).random(genotypes.shape) < 0.1] = -1
    genotypes[3], genotypes[4] = 0, -1
    found = match(
        write_panel(kind, tmp_path, locus.variants[:40], genotypes, program)["ld"],
        locus.variants[:40],
    )
    assert np.flatnonzero(~found.ld.known).tolist() == [3, 4]
    assert np.allclose(found.ld.matrix(), fc.LD.from_genotypes(genotypes).matrix(), atol=1e-5)


@pytest.mark.parametrize("as_pgen", [False, True])
def test_multiallelic_sites_and_haploid_men(tmp_path, program, as_pgen):
    records = [
        ("X", 5_000_000, "a", "ATT", "A,AT", ["0/1", "1/2", "2/2", "0/0", "1/1"]),
        ("X", 5_000_001, "b", "C", "T", ["0/1", "1", "0", "1/1", "1"]),
    ]
    path = tmp_path / "x.vcf"
    path.write_text(b.vcf_text(records, list("vwxyz")))
    if as_pgen:
        subprocess.run(
            [
                program("plink2"),
                "--vcf",
                path,
                "--make-pgen",
                "vzs",
                "--out",
                tmp_path / "p",
                "--silent",
            ],
            check=True,
        )
        path = tmp_path / "p"
    rows = pl.DataFrame(
        {
            "chrom": "X",
            "pos": [5_000_000, 5_000_000, 5_000_001],
            "effect_allele": ["A", "A", "T"],
            "other_allele": ["ATT", "AT", "C"],
        }
    )
    expected = np.array([[1, 1, 0, 0, 2], [0, 1, 2, 0, 0], [1, 2, 0, 2, 2]])
    found = match(path, rows)
    assert np.allclose(found.ld.matrix(), np.corrcoef(expected), atol=1e-6)
    assert np.allclose(found.frequency, expected.mean(axis=1) / 2)


def test_bgen_with_men_phase_and_three_alleles(tmp_path):
    nan, ploidy = np.nan, np.array([2, 2, 1, 2], np.uint8)
    records = [
        ("AG", False, [[0, 0.2, 0.8], [1, 0, 0], [0, 1, nan], [nan] * 3]),
        ("AG", True, [[0, 1, 1, 0], [0, 1, 0, 1], [0, 1, nan, nan], [1, 0, 1, 0]]),
        ("AGT", False, [np.eye(6)[3], np.eye(6)[4], [0, 0, 1] + [nan] * 3, np.eye(6)[2]]),
        ("AGT", True, [[0, 1, 0, 0, 0, 1], [1, 0, 0] * 2, [0, 1, 0] + [nan] * 3, [0, 0, 1] * 2]),
    ]
    with BgenWriter(tmp_path / "x.bgen", 4) as writer:
        for pos, (alleles, phased, chances) in enumerate(records, 1):
            writer.add_variant(
                "", f"rs{pos}", "X", pos, list(alleles), np.array(chances), ploidy, phased
            )
    variants, ld = b.prepared_panel(tmp_path / "x", "X").read(Region("X", 1, 9))
    expected = np.array([[1.8, 0, 2, 3.8 / 3], [1, 2, 2, 0], [0, 1, 0, 2], [1, 1, 2, 0], [1, 0, 2, 0], [1, 0, 0, 2]])  # fmt: skip
    assert variants["effect_allele"].to_list() == list("GGGTGT")
    assert np.allclose(variants["eaf"], expected.mean(axis=1) / 2, atol=1e-6)
    assert np.allclose(ld.matrix(), np.corrcoef(expected), atol=1e-5)
    (tmp_path / "keep").write_text("1\n2\n")
    with pytest.raises(fc.InputError, match=r"for lack of x\.sample"):
        b.prepared_panel(tmp_path / "x", "X", keep=tmp_path / "keep")


@pytest.mark.parametrize("version", ["bgen-1.1", "bgen-1.2", "bgen-1.3"])
def test_a_bgen_that_plink_2_wrote(locus, tmp_path, program, version):
    bed = b.write_bed(tmp_path / "p", locus.variants, locus.genotypes)
    words = ["--bfile", bed.with_suffix(""), "--export", version, "--out", tmp_path / "q"]
    subprocess.run([program("plink2"), *words, "--silent"], check=True)
    found = match(tmp_path / "q.bgen", locus.variants)
    assert np.allclose(found.ld.matrix(), np.corrcoef(locus.genotypes), atol=1e-5)


def test_dosages_are_preferred_to_calls(tmp_path):
    cells = ["0/0:0.2", "0/1:0.9", "1:0.8", "1/1:."]
    (tmp_path / "d.vcf").write_text(
        b.vcf_text([("1", 5, "a", "C", "T", cells)], list("wxyz"), "GT:DS")
    )
    rows = pl.DataFrame({"chrom": "1", "pos": [5], "effect_allele": "T", "other_allele": "C"})
    assert match(tmp_path / "d.vcf", rows).frequency == pytest.approx([(0.2 + 0.9 + 1.6 + 2) / 8])


@pytest.mark.parametrize("kind", ["bed", "pgen", "vcf", "indexed bgen"])
def test_keep_and_populations(locus, tmp_path, kind):
    rows, genotypes = locus.variants[:60], locus.genotypes[:60]
    path = write_panel(kind, tmp_path, rows, genotypes)["ld"]
    (tmp_path / "keep").write_text("FID IID\n" + "".join(f"f s{n}\n" for n in range(200, 49, -1)))
    assert np.allclose(
        match(path, rows, keep=tmp_path / "keep").frequency, genotypes[:, 50:201].mean(axis=1) / 2
    )

    (tmp_path / "pops").write_text(
        "sample,pop\n" + "".join(f"s{n},{'AB'[n >= 100]}\n" for n in range(300))
    )
    mixed = match(path, rows, panel=tmp_path / "pops", population="a:3,B:1")
    covariance = 0.75 * np.cov(genotypes[:, :100], bias=True) + 0.25 * np.cov(
        genotypes[:, 100:], bias=True
    )
    assert np.allclose(
        mixed.ld.matrix(), covariance / np.sqrt(np.outer(*[np.diag(covariance)] * 2)), atol=1e-5
    )
    with pytest.raises(fc.InputError, match=r"no population EUR\. Available in .*: A, B\."):
        match(path, rows, panel=tmp_path / "pops", population="EUR")


@pytest.mark.parametrize(
    ("kind", "suffix"),
    [
        ("bed", ".bed"),
        ("bed", ".bim"),
        ("bed", ".fam"),
        ("pgen", ".pgen"),
        ("pgen", ".pvar.zst"),
        ("vcf", ".vcf"),
        ("gzipped vcf", ".vcf.gz"),
        ("bcf", ".bcf"),
        ("bgen", ".bgen"),
        ("indexed bgen", ".bgen"),
        ("npy", ".npy"),
        ("text matrix", ".ld"),
    ],
)
def test_a_truncated_panel_is_refused(locus, tmp_path, program, kind, suffix):
    options = write_panel(kind, tmp_path, locus.variants, locus.genotypes, program)
    (path,) = tmp_path.glob(f"*{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(fc.InputError, match=r"truncated|cut short"):
        fc.run(locus.gwas(), **options)


def test_an_indexed_vcf_without_its_end_marker_is_refused(locus, tmp_path):
    (tmp_path / "p.vcf.gz").write_bytes(b.PANEL.read_bytes()[:-28])
    (tmp_path / "p.vcf.gz.tbi").write_bytes((b.EXAMPLE / "panel.vcf.gz.tbi").read_bytes())
    with pytest.raises(fc.InputError, match="truncated"):
        fc.run(locus.gwas(), ld=tmp_path / "p.vcf.gz")


@pytest.mark.parametrize("indexed", [False, True])
def test_a_ragged_vcf_record_is_refused(locus, tmp_path, program, indexed):
    path = b.write_vcf(tmp_path / "p.vcf", locus.variants, locus.genotypes)
    lines = path.read_text().split("\n")
    lines[100] = lines[100][:-400]
    path.write_text("\n".join(lines))
    if indexed:
        (path := tmp_path / "p.vcf.gz").write_bytes(b"".join(b.bgzip("\n".join(lines).encode())))
        subprocess.run([program("tabix"), "-p", "vcf", path], check=True)
    with pytest.raises(fc.InputError, match="damaged"):
        fc.run(locus.gwas(), ld=path)


def test_another_build_is_matched_by_rsid_and_said(two_signals):
    gwas = two_signals[0]
    expected = fc.run(gwas, ld=b.PANEL)
    moved = gwas.with_columns(pl.col("pos") + 20_013)
    result = fc.run(moved, ld=b.PANEL)
    assert [sets[0] for sets in b.sets_of(result)] == [sets[0] for sets in b.sets_of(expected)]
    assert result.signals["pos"].equals(expected.signals["pos"] + 20_013)
    assert "different genome builds" in result.record["notes"][0]
    with pytest.raises(fc.InputError, match="different genome builds"):
        fc.run(moved.drop("id"), ld=b.PANEL)


def test_a_matrix_needs_its_samples_and_variants_and_records_repairs(locus, tmp_path):
    r, path = np.corrcoef(locus.genotypes), tmp_path / "r.npy"
    np.save(path, r.round(2))
    with pytest.raises(fc.InputError, match="`ld_variants`"):
        fc.run(locus.gwas(), ld=path, ld_samples=300)
    b.write_bim(tmp_path / "r.bim", locus.variants)
    with pytest.raises(fc.InputError, match="`ld_samples`"):
        fc.run(locus.gwas(), ld=path)
    assert "repaired" not in str(fc.run(locus.gwas(), ld=path, ld_samples=300).record["notes"])
    holed = r.copy()
    holed[4, 397] = holed[397, 4] = np.nan
    np.save(path, holed)
    assert "repaired" in str(fc.run(locus.gwas(), ld=path, ld_samples=300).record["notes"])
    np.save(path, r**2)
    with pytest.raises(fc.InputError, match="r²"):
        fc.run(locus.gwas(), ld=path, ld_samples=300)


@pytest.mark.parametrize("kind", ["bed", "pgen", "vcf", "bcf", "npy"])
def test_a_region_gives_all_its_variants_and_their_ld(locus, tmp_path, program, kind):
    options = write_panel(kind, tmp_path, locus.variants, locus.genotypes, program)
    panel, positions = b.prepared_panel(options.pop("ld"), **options), locus.variants["pos"]
    region = Region("20", positions[50], positions[149])
    variants, ld = panel.read(region)
    pairs = align(locus.variants[60:150:3], variants, ["pos"])
    assert variants["id"].equals(locus.variants["id"][50:150])
    assert pairs.targets.tolist() == list(range(10, 100, 3))
    r = np.corrcoef(locus.genotypes[50:150])
    assert np.allclose(ld.between(pairs.targets, slice(5, 9)), r[pairs.targets, 5:9], atol=1e-5)
    assert np.allclose(ld.factor @ ld.factor.T, r, atol=1e-3)
    assert [len(part) for part in panel.read(Region("20", 1, 2))] == [0, 0]


def test_a_variant_moves_to_another_build_with_its_neighbours_if_they_agree(locus, tmp_path):
    panel = b.prepared_panel(b.write_bed(tmp_path / "p", locus.variants, locus.genotypes))
    there = locus.variants["pos"].to_numpy()
    here = there + np.where(np.arange(400) < 25, 500_000, -700)
    matched = pl.DataFrame({"chrom": "20", "pos": here, "pos_panel": there})[10:41:10]
    variants, ld = Panel(Moved(panel.source, matched)).read(Region("20", 1, 10**9))
    kept = [*range(30, 41), *range(10, 21)]
    assert variants["pos"].to_list() == here[kept].tolist()
    assert np.allclose(ld.matrix(), np.corrcoef(locus.genotypes[kept]), atol=1e-5)


def test_a_matrix_that_lists_only_ids_is_placed_by_the_gwas(locus, tmp_path):
    options = write_panel("labelled matrix", tmp_path, locus.variants, locus.genotypes)
    expected = fc.run(locus.gwas(), **options)
    locus.variants.drop("chrom", "pos").write_csv(options["ld_variants"])
    assert fc.run(locus.gwas(), **options).variants.equals(expected.variants)


def test_a_digit_may_follow_the_second_chromosome_of_a_pattern(locus, tmp_path):
    (tmp_path / "chr20").mkdir()
    b.write_bed(tmp_path / "chr20" / "c201kg", locus.variants, locus.genotypes)
    panel = b.prepared_panel(tmp_path / "chr{chrom}" / "c{chrom}1kg.bed")
    assert panel.match(locus.variants).found.all()
