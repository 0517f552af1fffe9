import struct

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import finecal as fc
from finecal.reference.stores.windows import windows_for
from finecal.regions import Region
from tests import builders as b


def write_bcor(path, variants, r, size=2):
    records = b""
    for number, (chrom, pos, name, effect, other) in enumerate(variants.rows()):
        body = struct.pack("<IH", number, len(name)) + name.encode()
        body += struct.pack("<IH", pos, len(chrom)) + chrom.encode()
        body += b"".join(struct.pack("<I", len(a)) + a.encode() for a in (other, effect))
        records += struct.pack("<I", len(body)) + body
    above = np.nan_to_num(r[np.triu_indices(len(r), 1)], nan=2.25)
    numbers = np.rint(np.ldexp(above + 1, 8 * size - 2)).astype(f"<u{size}").tobytes()
    start, code = 32 + len(records), {2: 0, 4: 1, 8: 2, 1: 3}[size]
    header = b"bcor1.1" + struct.pack("<QIIBQ", start + len(numbers), 300, len(r), code, start)
    path.write_bytes(header + records + numbers)
    return path


def write_plink2(folder, variants, r, form):
    path = folder / ("p.unphased.vcor1" + ".bin" * ("bin" in form))
    rows = [row[: number + 1] for number, row in enumerate(r)] if "triangle" in form else r
    if "bin" in form:
        np.concatenate(rows).astype("<f4" if "bin4" in form else "<f8").tofile(path)
    else:
        path.write_text("".join("\t".join(f"{x:.6g}" for x in row) + "\n" for row in rows))
    (folder / f"{path.name}.vars").write_text("\n".join(variants["id"]) + "\n")
    b.write_bim(folder / "all.bim", variants[::-1])
    return {"ld": path, "ld_samples": 300, "ld_variants": folder / "all.bim"}


def by_major(genotypes):
    return np.corrcoef(np.where(genotypes.mean(axis=1)[:, None] > 1, 2 - genotypes, genotypes))


def write_store(kind, folder, locus):
    r, start = np.corrcoef(locus.genotypes), locus.variants["pos"][0] // 10**6 * 10**6 + 1
    if kind == "bcor":
        return {"ld": write_bcor(folder / "p.bcor", locus.variants, r, 4)}
    if kind in ("window", "folder", "csr"):
        layout = sparse.csr_matrix if kind == "csr" else sparse.coo_matrix
        path = b.write_window(folder, start, locus.variants, r, layout)
        return {"ld": folder if kind == "folder" else path, "ld_samples": 300}
    return write_plink2(
        folder, locus.variants, by_major(locus.genotypes) if "major" in kind else r, kind
    )


@pytest.fixture(scope="module")
def expected(locus, tmp_path_factory):
    """A GWAS whose frequencies are not quite the panel's, and its result from genotypes."""
    gwas, rng = locus.gwas((11.0, -8.0)), np.random.default_rng(0)
    gwas = gwas.with_columns(eaf=rng.binomial(600, gwas["eaf"].to_numpy()).clip(1, 599) / 600)
    se = (2 * b.N * pl.col("eaf") * (1 - pl.col("eaf"))) ** -0.5
    gwas = gwas.with_columns(beta=pl.col("beta") / pl.col("se") * se, se=se)
    path = b.write_bed(tmp_path_factory.mktemp("bed") / "p", locus.variants, locus.genotypes)
    return gwas, fc.run(gwas, ld=path)


@pytest.mark.parametrize(
    "kind",
    ["window", "folder", "csr", "bcor", "text", "triangle", "bin", "bin4", "bin triangle",
     "bin4 triangle", "major text", "major bin4"],
)  # fmt: skip
def test_a_store_gives_the_same_sets_as_its_genotypes(expected, locus, tmp_path, kind):
    result = fc.run(expected[0], **write_store(kind, tmp_path, locus))
    assert b.sets_of(result) == b.sets_of(expected[1])
    assert ("major allele" in str(result.record["notes"])) == ("major" in kind)


@pytest.mark.parametrize("kind", ["folder", "major bin4"])
def test_a_store_is_read_through_a_chain(expected, locus, tmp_path, kind):
    size = 10**7
    chain = f"chain 1 20 {2 * size} + 777 {size + 777} 20 {2 * size} + 0 {size}\n{size}\n"
    (tmp_path / "a.chain").write_text(chain)
    moved = expected[0].with_columns(pl.col("pos") + 777)
    result = fc.run(moved, **write_store(kind, tmp_path, locus), chain=tmp_path / "a.chain")
    assert [sets[0] for sets in b.sets_of(result)] == [sets[0] for sets in b.sets_of(expected[1])]


def test_the_matrices_that_plink_2_wrote_give_both_signals(data):
    folder = data / "cases/stores"
    for name in ("bin4.unphased.vcor1.bin", "major.unphased.vcor1", "refbased.unphased.vcor1"):
        options = {"ld": folder / name, "ld_variants": folder / "pg.pvar", "ld_samples": 400}
        signals = fc.run(data / "cases/panels/g.tsv", **options).signals
        assert signals["id"].sort().to_list() == ["rs31", "rs91"]
        assert not any(signals["flags"])


def test_signs_by_major_allele_need_frequencies_and_others_need_alleles(expected, locus, tmp_path):
    gwas, options = expected[0], write_store("major bin4", tmp_path, locus)
    unlisted = options | {"ld_variants": None}
    assert b.sets_of(fc.run(gwas, **unlisted)) == b.sets_of(expected[1])
    with pytest.raises(fc.InputError, match="no effect allele frequencies"):
        fc.run(gwas.drop("eaf"), **unlisted)
    write_store("bin4", tmp_path, locus)
    assert len(fc.run(gwas.drop("eaf"), **options).signals) == 2
    with pytest.raises(fc.InputError, match="`ld_variants`"):
        fc.run(gwas, **unlisted)


def test_signs_at_odds_with_z_stop_a_file_without_frequencies(locus, tmp_path):
    signs = np.random.default_rng(0).choice([-1, 1], 400)
    r = np.corrcoef(locus.genotypes * signs[:, None])
    options, gwas = write_plink2(tmp_path, locus.variants, r, "bin4"), locus.gwas().drop("eaf")
    with pytest.raises(fc.InputError, match='ld_signs="listed"'):
        fc.run(gwas, **options)
    assert fc.run(gwas, **options, ld_signs="listed").record["options"]


def test_any_matrix_that_counts_minor_alleles_is_recognised(expected, locus, tmp_path):
    np.savetxt(tmp_path / "plink.ld", by_major(locus.genotypes), fmt="%.6g")
    b.write_bim(tmp_path / "plink.bim", locus.variants)
    result = fc.run(expected[0], ld=tmp_path / "plink.ld", ld_samples=300)
    assert b.sets_of(result) == b.sets_of(expected[1])


@pytest.mark.parametrize("size", [1, 2, 4, 8])
def test_bcor_in_each_precision_and_with_a_variant_that_has_no_ld(locus, tmp_path, size):
    r = np.corrcoef(locus.genotypes[:50])
    r[7] = r[:, 7] = np.nan
    panel = b.prepared_panel(write_bcor(tmp_path / "p.bcor", locus.variants[:50], r, size))
    variants, ld = panel.read(Region("20", locus.variants["pos"][5], 10**9))
    assert variants.drop("eaf").equals(locus.variants[5:50])
    assert (ld.samples, np.flatnonzero(~ld.known).tolist()) == (300, [2])
    assert np.allclose(ld.matrix(), np.nan_to_num(r[5:, 5:]), atol=max(2.0 ** (1 - 8 * size), 1e-6))


@pytest.mark.parametrize("kind", ["window", "bcor", "text", "triangle", "bin4"])
def test_a_truncated_store_is_refused(locus, tmp_path, kind):
    options = write_store(kind, tmp_path, locus)
    options["ld"].write_bytes(options["ld"].read_bytes()[:-3000])
    with pytest.raises(fc.InputError, match=r"truncated|cut short"):
        fc.run(locus.gwas(), **options)


def test_a_matrix_of_50_000_variants_is_read_only_where_it_is_needed(tmp_path):
    count, r = 50_000, 0.7 ** np.abs(np.subtract.outer(range(60), range(60)))
    positions = np.arange(1, count + 1)
    variants = pl.DataFrame({"chrom": "20", "pos": positions, "a1": "A", "a2": "G"})
    variants.write_csv(tmp_path / "r.variants")
    stored = np.lib.format.open_memmap(tmp_path / "r.npy", "w+", np.float16, (count, count))
    stored[-60:, -60:] = r  # The rest is a hole in the file.
    panel = b.prepared_panel(tmp_path / "r.npy", ld_samples=1000)
    assert np.allclose(panel.read(Region("20", count - 59, count))[1].matrix(), r, atol=1e-3)


def spans(start, end, missing=()):
    windows = [
        Region("6", n * 10**6 + 1, (n + 3) * 10**6 + 1) for n in range(40) if n not in missing
    ]
    region = Region("6", int(start * 10**6), int(end * 10**6))
    return [window.start // 10**6 for window in windows_for(region, windows)]


def test_a_locus_takes_few_windows_and_never_crosses_a_break():
    assert spans(10.1, 11.1) == [9]
    assert spans(10.1, 13.9) == [10, 11]
    assert spans(10.1, 16.5) == [10, 12, 14]
    assert spans(27.6, 28.6, missing=(26, 27)) == [28]
    assert spans(26.0, 28.6, missing=(26, 27)) == [25]
    assert spans(29.2, 29.8, missing=range(27, 31)) == []


def test_a_locus_wider_than_a_window_is_joined_from_several(locus, tmp_path):
    variants = locus.variants.with_columns(pos=pl.int_range(1, 401) * 15_000)
    r, positions = np.corrcoef(locus.genotypes), variants["pos"].to_numpy()
    lengths = (variants["effect_allele"] + variants["other_allele"]).str.len_bytes()
    for start in range(1, 4 * 10**6, 10**6):
        inside = np.flatnonzero((positions >= start) & (positions <= start + 3 * 10**6))
        swapped = np.random.default_rng(start).random(len(inside)) < 0.5
        swapped &= (lengths == 2).to_numpy()[inside]
        own = np.corrcoef(locus.genotypes[inside] * np.where(swapped, -1, 1)[:, None])
        b.write_window(tmp_path, start, b.swap_alleles(variants[inside], swapped), own)
    panel = b.prepared_panel(tmp_path, ld_samples=300)
    assert pl.concat(panel.source.variants())["id"].equals(variants["id"])
    error = panel.match(variants).ld.matrix() - r
    near = np.abs(np.subtract.outer(positions, positions)) < 10**6
    assert np.abs(error[near]).max() < 1e-5
    guessed = np.abs(error) > 1e-5
    assert np.square(error[guessed]).sum() < 0.5 * np.square(r[guessed]).sum()


def test_a_locus_without_a_window_is_named_and_keeps_its_signal(locus, tmp_path):
    gwas = locus.gwas()
    elsewhere = gwas.with_columns(pl.col("pos") + 10**7, id=pl.col("id") + "b")
    result = fc.run(pl.concat([gwas, elsewhere]), **write_store("folder", tmp_path, locus))
    assert f"lacks windows for all or part of 20:{elsewhere['pos'][0]}" in str(
        result.record["notes"]
    )
    assert ["outside_panel" in str(flags) for flags in result.signals["flags"]] == [False, True]
