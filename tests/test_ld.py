import numpy as np
import pytest

import finecal as fc
from finecal.ld import from_block, measure
from finecal.ld.calls import Calls, Packed


def test_factor_gives_the_correlations(locus):
    assert np.allclose(locus.ld.matrix(), np.corrcoef(locus.genotypes), atol=1e-5)


@pytest.mark.parametrize(
    ("code", "kind", "most"),
    [(np.nan, float, 2), (-1, np.int8, 2), (-9, np.int8, 2), (-9, float, 2), (-127, np.float32, 2),
     (-9, np.int8, 1), (-127, np.int8, 1), (9, int, 2), (255, np.uint8, 2)],
)  # fmt: skip
def test_missing_genotypes_take_the_mean(locus, code, kind, most):
    genotypes = locus.genotypes[:30].clip(max=most).astype(kind)
    genotypes[:, 0] = 0
    missing = np.random.default_rng(0).random(genotypes.shape) < 0.1
    means = np.ma.array(genotypes, mask=missing).mean(axis=1).data
    expected = np.corrcoef(np.where(missing, means[:, None], genotypes))
    genotypes[missing] = code
    assert np.allclose(fc.LD.from_genotypes(genotypes).matrix(), expected, atol=1e-5)


@pytest.mark.parametrize("change", [lambda g: g - 1, lambda g: g - g.mean(), lambda g: 2 * g])
def test_centred_and_polyploid_dosages_hold_no_codes(locus, change):
    ld = fc.LD.from_genotypes(change(locus.genotypes))
    assert np.allclose(ld.matrix(), np.corrcoef(locus.genotypes), atol=1e-5)


@pytest.mark.parametrize("value", [3, np.inf])
def test_a_dosage_that_may_be_a_code_or_is_infinite_is_refused(value):
    with pytest.raises(fc.InputError, match="`dosages`"):
        fc.LD.from_genotypes([[0, 1, 2, value]])


def test_constant_and_empty_variants_have_no_ld():
    dosages = [[0, 1, 2, 1], [1.999] * 4, [np.nan] * 4]
    assert fc.LD.from_genotypes(dosages).known.tolist() == [True, False, False]


def test_a_panel_much_larger_than_the_locus_is_factored(locus):
    ld = fc.LD.from_genotypes(locus.genotypes[:20])
    assert ld.factor.shape[1] <= 20
    assert ld.samples == 300
    assert np.allclose(ld.matrix(), np.corrcoef(locus.genotypes[:20]), atol=1e-5)


@pytest.mark.parametrize("saved", [np.asarray, np.tril, np.triu])
def test_matrix_or_one_triangle_of_it(locus, saved):
    r = np.corrcoef(locus.genotypes)
    ld = fc.LD.from_matrix(saved(r))
    assert np.allclose(ld.matrix(), r, atol=1e-4)
    assert not ld.repairs


def test_rounded_matrix_is_repaired(locus):
    r = np.corrcoef(locus.genotypes)
    ld = fc.LD.from_matrix(r.round(2))
    assert "negative eigenvalues" in ld.repairs[0]
    assert np.abs(ld.matrix() - r).max() < 0.05


def test_missing_cells_are_filled_through_proxies(locus):
    r = np.corrcoef(locus.genotypes)
    first = locus.causal[0]
    proxy = np.argsort(-np.abs(r[first]))[3]
    holed = r.copy()
    holed[first, proxy] = holed[proxy, first] = holed[7] = holed[:, 7] = np.nan
    ld = fc.LD.from_matrix(holed)
    assert ld.matrix()[first, proxy] == pytest.approx(r[first, proxy], abs=0.05)
    assert np.flatnonzero(~ld.known).tolist() == [7]
    assert "1 missing correlation filled in" in ld.repairs


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (np.square, "r²"),
        (np.abs, "r²"),
        (lambda r: 4 * r, "diagonal"),
        (lambda r: r[:5], "square"),
        (lambda r: r * np.nan, "no correlations"),
        (lambda r: r * 0, "no correlations"),
        (
            lambda r: np.where(
                np.abs(r) < 0.5,
                0,
                r
                * np.sign(np.cos(np.multiply.outer(*[np.arange(len(r))] * 2)) + np.eye(len(r)) * 2),
            ),
            "far from",
        ),
    ],
)
def test_what_is_not_a_correlation_matrix_is_refused(locus, change, message):
    with pytest.raises(fc.InputError, match=message):
        fc.LD.from_matrix(change(np.corrcoef(locus.genotypes)))


@pytest.mark.parametrize("r", [np.eye(30), 0.7 ** np.abs(np.subtract.outer(range(60), range(60)))])
def test_textbook_matrices_are_not_taken_for_r2(r):
    assert np.allclose(fc.LD.from_matrix(r).matrix(), r, atol=1e-5)


def test_given_is_the_ld_of_residuals(locus):
    ld, first = locus.ld, locus.causal[0]
    centred = locus.genotypes - locus.genotypes.mean(axis=1, keepdims=True)
    residuals = (
        centred - np.outer(centred @ centred[first], centred[first]) / (centred[first] ** 2).sum()
    )
    given = ld.given(ld.factor[[first]])
    assert not given.known[first]
    rows = np.flatnonzero(given.known)
    assert np.allclose(given.matrix()[np.ix_(rows, rows)], np.corrcoef(residuals[rows]), atol=2e-3)


def test_conditioning_adds_up_and_every_view_of_it_agrees(locus):
    """A variant that is given twice, or that has no LD, takes nothing more away."""
    first, second = locus.causal
    genotypes = np.vstack([locus.genotypes, np.zeros(300)])
    centred, ld = genotypes - genotypes.mean(axis=1, keepdims=True), fc.LD.from_genotypes(genotypes)
    both = centred[[first, second]].T
    residuals = centred - (both @ np.linalg.lstsq(both, centred.T)[0]).T
    once = ld.given(ld.factor[[first, first, 400]])
    for twice in (once.given(once.factor[second]), once.given(ld.factor[[first, second]])):
        kept = np.flatnonzero(twice.known)
        assert not {first, second, 400} & set(kept)
        r, some = np.corrcoef(residuals[kept]), kept[:9]
        assert np.allclose(twice.take(kept).matrix(), r, atol=1e-3)
        assert np.allclose(twice.factor[kept] @ twice.factor[kept].T, r, atol=1e-3)
        assert np.allclose(twice.correlations(some)[:, kept], r[:9], atol=1e-3)
        assert np.allclose(twice.form.paired(some, np.tile(some, (9, 1))), r[:9, :9], atol=1e-3)


def test_meta_analysis_ld_and_means_match_simulated_studies(locus):
    """The cause is missing from the second study, where its proxies still feel it."""
    first = locus.causal[0]
    parts = [fc.LD.from_genotypes(half) for half in np.split(locus.genotypes, 2, axis=1)]
    full = np.array([[3.0], [1.0]]) * np.array([part.known for part in parts])
    weights = full.copy()
    weights[1, first] = 0
    rng, beta = np.random.default_rng(0), 4.0
    scores = sum(
        np.sqrt(own)
        * (
            beta * np.sqrt(all_[first]) * ld.correlations(first)
            + rng.standard_normal((8000, 150)) @ ld.factor.T
        )
        for own, all_, ld in zip(weights, full, parts, strict=True)
    )
    z = scores / np.sqrt(weights.sum(axis=0))
    combined = fc.LD.combine(parts, weights, full)
    assert np.allclose(
        combined.columns(np.array([first]))[0] * z[:, first].mean(), z.mean(axis=0), atol=0.06
    )
    assert np.abs(combined.matrix() - np.cov(z.T)).max() < 0.08


def test_each_form_pairs_variants_with_partners_of_their_own(locus):
    r, rng = np.corrcoef(locus.genotypes), np.random.default_rng(0)
    variants, partners = rng.integers(400, size=5), rng.integers(400, size=(5, 7))
    for ld in (locus.ld, from_block(r.astype(np.float32), 300)):
        assert ld.form.paired(variants, partners) == pytest.approx(
            r[variants[:, None], partners], abs=1e-5
        )


@pytest.mark.parametrize("people", [2, 31, 32, 33, 64, 65, 299, 5001])
@pytest.mark.parametrize("lacking", [0, 0.2])
def test_counting_bits_gives_the_correlations_of_the_dosages(people, lacking):
    rng = np.random.default_rng(people)
    dosages = rng.binomial(2, rng.random((500, 1)), (500, people)).astype(np.float32)
    dosages[rng.random(dosages.shape) < lacking * (rng.random((500, 1)) < 0.5)] = np.nan
    dosages[0], dosages[1] = np.nan, 1
    values = np.ma.masked_invalid(dosages.astype(np.float64))
    centred = (values - values.mean(axis=1, keepdims=True)).filled(0)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-9)
    ld, frequency, variance = measure(dosages.copy())
    assert isinstance(ld.form, Calls)
    assert np.allclose(frequency, values.mean(axis=1).filled(np.nan) / 2, equal_nan=True)
    assert np.allclose(variance, values.var(axis=1).filled(0))
    order, signs = rng.integers(500, size=450), rng.choice([-1, 0, 1], 450)
    taken, rows = ld.take(order, signs), unit[order] * signs[:, None]
    r, partners = rows @ rows.T, rng.integers(450, size=(9, 4))
    assert np.allclose(taken.matrix(), r, atol=1e-6)
    assert np.allclose(ld.between(slice(40), slice(1, None)), unit[:40] @ unit[1:].T, atol=1e-6)
    assert np.allclose(taken.correlations(7), r[7], atol=1e-6)
    assert np.allclose(taken.between(partners[0], slice(9)), r[partners[0], :9], atol=1e-6)
    assert np.allclose(taken.form.paired(np.arange(9), partners), np.take_along_axis(r[:9], partners, 1), atol=1e-6)  # fmt: skip
    assert np.allclose(taken.factor @ taken.factor.T, r, atol=1e-4)
    chosen = np.flatnonzero(rng.random(people) < 0.7)
    np.testing.assert_array_equal(Packed.of(dosages).among(chosen).dosages(), dosages[:, chosen])


def test_a_fraction_of_an_allele_is_never_rounded(locus):
    dosages = locus.genotypes.astype(np.float32)
    dosages[-1, -1] = 0.5
    assert measure(dosages.copy())[1][-1] == pytest.approx(dosages[-1].mean() / 2)
