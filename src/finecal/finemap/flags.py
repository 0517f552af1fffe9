"""The verdicts that a signal can carry, each with its cause and cure, and the tests for them."""

import numpy as np

from finecal.arrays import IntArray
from finecal.finemap.candidates.study import with_ld
from finecal.finemap.fit import Fit
from finecal.finemap.locus import Finding, Locus

FLAGS = {
    "ld_mismatch": "The panel cannot serve here, so the locus was treated as one signal, with no "
    "coverage. The notes say which test failed. Use a panel of the study's ancestry, or the "
    "study's own genotypes.",
    "allele_flip": "A variant's sign contradicts its proxies', so its row was left out of this "
    "locus; excluded.tsv names it. Check its alleles.",
    "outside_panel": "Over a tenth of the posterior mass is on variants with no LD in the panel, "
    "which only their own z can speak for. Use a denser panel.",
    "sparse": "The file and the panel together lack most common variants here, so the cause is "
    "probably not a candidate, and coverage is unknown. Use a sequenced panel.",
    "few_variants": "The file is a table of top hits, or has under ten variants here, so it may "
    "lack the causal one and pip is too high. Use the full summary statistics.",
    "uneven_n": "Variants that compete for this signal were tested in fewer samples than others. "
    "Give finecal run the studies' own files, or impute them to one panel.",
    "heterogeneity": "The studies' effects for the top variant differ (p < 0.001), and are "
    "not known to have one sign, so they may not share a cause. Fine-map them apart.",
    "no_signs": "Effects have no signs, or no alleles to align with a panel, so further signals "
    "cannot be separated. Supply signed effects and both alleles, for an LD matrix too.",
    "weak": "Given any other signals in its locus, it is not significant, so there may be no "
    "causal variant to find. Replicate it first.",
    "capped": "No set reaches the level, since the signal may not be real. Read "
    "adjusted_coverage, not the level.",
    "mhc": "LD in the MHC is too long and varied for a panel, so the locus was treated as one "
    "signal. Use HLA imputation.",
    "failed": "The locus could not be analysed; run.json gives the error. Mend that and run again.",
}

_MASS_TO_FLAG = 0.1
_UNEVEN = 0.9
# A standard error has many reasons to be somewhat large. It shows missing samples under this share.
_SHOWN = 0.5
# A variant competes for a signal if, with all the samples, its z would come this close.
_COMPETING = 1.5
# People have over 2,000 variants in each Mb with a frequency of 1% or more.
_SPARSE, _COMMON = 1000, 2 * 0.01 * 0.99
# Density is measured this far to either side of a signal, and over no less than the second length.
_AROUND, _SHORTEST = 250_000, 50_000


def model_flags(locus: Locus, fit: Fit, finding: Finding, critical: float) -> dict[str, bool]:
    """The flags that the fit itself raises or not."""
    size, top = np.nan_to_num(np.abs(finding.conditional.z)), finding.top
    shares, tested = tested_shares(locus), np.isfinite(locus.z)
    competing = tested & (size > size[top] - _COMPETING)
    competing |= (
        tested & (np.abs(locus.z) / np.sqrt(shares) > abs(locus.z[top])) & (finding.pip > 0)
    )
    return {
        "ld_mismatch": bool(fit.mismatch),
        "allele_flip": bool(fit.prepared and fit.prepared.excluded.flipped.any()),
        "outside_panel": (mass_without_ld(locus, finding) or 0) > _MASS_TO_FLAG,
        "uneven_n": bool((shares[competing] < _UNEVEN).any()),
        "weak": bool(size[top] < critical * (1 - 1e-6) and size[tested].max() < critical),
        "capped": finding.capped,
    }


def tested_shares(locus: Locus) -> np.ndarray:
    """The share of all the studies' samples that each variant was tested in; 1 if in none."""
    whole = sum(study.weight for study in locus.studies)
    tested = sum(
        s.weight * np.where(s.maybe_imputed & (s.share > _SHOWN), 1, s.share) * np.isfinite(s.z)
        for s in locus.studies
    )
    return np.divide(tested, whole, out=np.ones(len(locus.z)), where=np.greater(tested, 0))


def mass_without_ld(locus: Locus, finding: Finding) -> float | None:
    if not locus.studies:
        return None
    return min(float(finding.pip[~with_ld(locus.studies)].sum()), 1.0)


def is_sparse(locus: Locus, top: int) -> bool:
    """Whether the candidates around a human signal are under half of the common variants.

    A file or a panel may end near the signal, so only the stretch that they reach is measured.
    """
    positions: IntArray = locus.positions
    start, end = (
        max(positions[top] - _AROUND, positions[0]),
        min(positions[top] + _AROUND, positions[-1]),
    )
    count = np.count_nonzero(
        (positions >= start) & (positions <= end) & (locus.heterozygosity >= _COMMON)
    )
    return bool(count < _SPARSE * max(end - start, _SHORTEST) / 1e6)
