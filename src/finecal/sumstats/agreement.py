"""Whether a file's statistics tell one story: beta/se, z, χ² and p, each against the others."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from scipy.special import chdtri

from finecal.arrays import FloatArray
from finecal.errors import Notes, naming
from finecal.normal import z_of
from finecal.options.checks import stop_unless_trusted
from finecal.options.reading import ReadOptions
from finecal.sumstats.layout import P_VALUES
from finecal.sumstats.piece import Piece

FEWEST_TO_JUDGE, FEWEST_TO_REFUSE = 3, 10
# Typical gaps between two z-scores, beyond their rounding: for one statistic written in two ways,
# for two tests that differ little, and for any two tests of the same data.
_SAME_STATISTIC, _SAME_TEST, _SAME_DATA = 0.02, 0.1, 0.35
# Genomic control divides χ² by λ, which is seldom above 2.
_GENOMIC_CONTROL = math.sqrt(2)
_MOST_DEGREES = 20
# Two tests of the same data differ in sign only where both are all but zero.
_STRAY_SIGNS = 0.03


@dataclass(frozen=True, slots=True, eq=False)
class Measure:
    """The size of z in each row, as a range that allows for the rounding of its columns."""

    name: str
    low: FloatArray
    high: FloatArray

    @classmethod
    def of(cls, name: str, z: Callable[..., FloatArray], *columns: FloatArray) -> "Measure":
        ends = [(values - (half := rounding(values)), values + half) for values in columns]
        with np.errstate(all="ignore"):
            corners = np.array([z(*corner) for corner in product(*ends)])
        low, high = np.fmin.reduce(corners), np.fmax.reduce(corners)
        # A value that has no z, such as a p of 5, agrees with nothing.
        impossible = np.isnan(low) & np.isfinite(columns).all(axis=0)
        sizes = np.maximum(np.maximum(low, -high), 0), np.maximum(high, -low)
        return cls(name, *(np.where(impossible, np.inf, size) for size in sizes))

    def shared(self, other: "Measure") -> int:
        return int(np.count_nonzero(~np.isnan(self.low + other.low)))

    def gap(self, other: "Measure", scale: float = 1.0) -> float:
        """The median distance between the two, as a share of z where that is above 1."""
        rows = ~np.isnan(self.low + other.low)
        if rows.sum() < FEWEST_TO_JUDGE:
            return 0.0
        with np.errstate(invalid="ignore"):
            apart = np.maximum(self.low - other.high * scale, other.low * scale - self.high)
            gaps = np.maximum(apart, 0) / np.maximum(other.low * scale, 1)
        return float(np.median(np.nan_to_num(gaps[rows], nan=1e9, posinf=1e9)))

    def is_controlled(self, other: "Measure") -> bool:
        """Whether one is the other times a constant, as genomic control would make it."""
        rows = (other.low > 0.5) & np.isfinite(self.high + other.high)
        if not rows.any():
            return False
        ratio = float(np.median((self.low + self.high)[rows] / (other.low + other.high)[rows]))
        close = 1 / _GENOMIC_CONTROL < ratio < _GENOMIC_CONTROL
        return close and self.gap(other, ratio) < _SAME_STATISTIC


def rounding(values: FloatArray) -> FloatArray:
    """Half a unit of the last digit, whether the column has fixed decimals or fixed digits."""
    seen = np.unique(np.abs(values[np.isfinite(values) & (np.abs(values) > 1e-300)][:500]))
    if len(seen) < 2:
        return np.zeros(len(values))

    def half_unit(sizes: FloatArray) -> float:
        scaled = np.outer(10.0 ** np.arange(9), np.minimum(sizes, 1e15))
        whole = (np.abs(scaled - np.rint(scaled)) < 1e-10 * scaled).all(axis=1)
        return 0.5 * 10.0 ** -int(whole.argmax()) if whole.any() else 0.0

    def magnitude(sizes: FloatArray) -> FloatArray:
        return 10 ** np.floor(np.log10(np.abs(sizes).clip(1e-300, 1e300)))

    return np.maximum(half_unit(seen), half_unit(seen / magnitude(seen)) * magnitude(values))


def _opposed(first: FloatArray, second: FloatArray) -> float:
    """The share of rows with opposite signs, or 0 if they are too few to matter."""
    both = np.sign(first) * np.sign(second)
    opposite, compared = np.count_nonzero(both < 0), np.count_nonzero(np.abs(both) > 0)
    return opposite / compared if opposite >= max(FEWEST_TO_JUDGE, _STRAY_SIGNS * compared) else 0


def _z_of_p(p: FloatArray) -> FloatArray:
    return z_of(-np.log10(np.where(p < 1.05, np.minimum(p, 1), np.nan)))


def _z_of_log10(logs: FloatArray) -> FloatArray:
    return z_of(np.abs(logs))


def _z_of_ln(logs: FloatArray) -> FloatArray:
    return z_of(np.abs(logs) / math.log(10))


_SINGLE: dict[str, tuple[Callable[[FloatArray], FloatArray], str]] = {
    "z": (np.positive, "a z-score"),
    "chisq": (np.sqrt, "a χ²"),
    "p": (_z_of_p, "a p-value"),
    "neglog10p": (_z_of_log10, "a log10 p-value"),
    "ln_p": (_z_of_ln, "a natural log"),
}


class Agreement:
    """Judges a sample of rows. `unread` has the keys that the other statistics outvote."""

    def __init__(self, sample: Piece, options: ReadOptions, notes: Notes) -> None:
        self._sample, self._options, self._notes = sample, options, notes
        self.unread: set[str] = set()
        self._values = {key: sample.numbers(key) for key in _SINGLE if key in sample}
        if "p" in self._values:  # A p of zero says only that it is small.
            self._values["p"] = np.where(self._values["p"] == 0, np.nan, self._values["p"])
        self._values = {
            key: np.where(np.isinf(values), np.nan, values)
            for key, values in self._values.items()
            if np.isfinite(values).any()
        }
        self._measures = {key: self._as(key, key) for key in self._values}
        self._beta, se = sample.effects()
        self._se = np.where(se == 0, np.nan, se)
        self._is_ratio = "odds_ratio" in sample and np.isnan(sample.numbers("beta")).all()
        self._key = "odds_ratio" if self._is_ratio else "beta"
        self._effect = sample.numbers(self._key)
        error = next((key for key in ("se", "variance", "ci_low") if key in sample), None)
        if error and np.isfinite(self._effect + self._se).any():
            self._measures["effect"] = self._wald(f"{sample.name(self._key)}/{sample.name(error)}")

    def check(self) -> set[str]:
        tests = [key for key in P_VALUES if key in self._measures]
        for first, second in combinations(tests, 2):
            self._compare_p_values(first, second)
        p = next((key for key in tests if key not in self.unread), None)
        if p and "effect" in self._measures:
            self._compare_effect(p)
        for key in ("chisq", "z"):
            if key in self._measures:
                self._compare_statistic(key, p)
        if "effect" not in self._measures and self._key in self._sample:
            self._compare_bare_effect(p or "z")
        self._compare_signs()
        return self.unread

    def _as(self, key: str, meaning: str) -> Measure:
        """A key's column, if it held another kind of statistic or its own."""
        return Measure.of(self._sample.name(key), _SINGLE[meaning][0], self._values[key])

    def _wald(self, name: str) -> Measure:
        sample = self._sample
        if "model" in sample:
            return Measure.of(name, np.divide, self._beta, self._se)
        log = np.log if self._is_ratio else np.positive
        if not np.isfinite(sample.numbers("se")).any() and "ci_low" in sample:
            low, high = sample.numbers("ci_low"), sample.numbers("ci_high")
            with np.errstate(all="ignore"):
                ratio = self._is_ratio | (self._beta < low) | (self._beta > high)
                slack = (rounding(low) + rounding(high)) / np.abs(high - low)
                slack = np.minimum(np.where(ratio, 1.1, 1) * slack, 0.9)
            exact = Measure.of(name, lambda effect: log(effect) / self._se, self._effect)
            return Measure(name, exact.low / (1 + slack), exact.high / (1 - slack))
        return Measure.of(name, lambda effect, se: log(effect) / se, self._effect, self._se)

    def _compare_p_values(self, first: str, second: str) -> None:
        measures = self._measures
        if measures[first].gap(measures[second]) < _SAME_STATISTIC:
            return
        for judge in (key for key in ("effect", "z", "chisq") if key in measures):
            near, far = sorted((first, second), key=lambda key: measures[judge].gap(measures[key]))
            if measures[judge].gap(measures[near]) < _SAME_STATISTIC and self._outvote(
                far, near, judge
            ):
                return
        self._disagree(second, first, self._mistaken(second, first) | self._mistaken(first, second))

    def _compare_effect(self, p: str) -> None:
        effect, test = self._measures["effect"], self._measures[p]
        gap = effect.gap(test)
        if gap >= _SAME_TEST:
            causes = self._mistaken(p, "effect") | self._mistaken_effect(test)
            self._disagree("effect", p, causes, tolerable=gap < _SAME_DATA)

    def _compare_statistic(self, key: str, p: str | None) -> None:
        measures = self._measures
        others = [
            k for k in (p, "effect", "z") if k and k in measures and k not in (key, *self.unread)
        ]
        if not others or any(measures[key].gap(measures[k]) < _SAME_STATISTIC for k in others[:2]):
            return
        for first, second in combinations(others, 2):
            agree = measures[second].gap(measures[first]) < _SAME_DATA
            if agree and self._outvote(key, first, second):
                return
        other = others[0]
        if key == "chisq" and other == "p" and (degrees := self._degrees()):
            self.unread.add(key)
            self._notes.add(several_degrees(self._sample.source, measures["p"].name, degrees))
            return
        causes = self._mistaken(key, other)
        causes |= (
            self._mistaken_effect(measures[key])
            if other == "effect"
            else self._mistaken(other, key)
        )
        tolerable = other == p and measures[key].is_controlled(measures[other])
        self._disagree(key, other, causes, tolerable=tolerable)

    def _compare_bare_effect(self, other: str) -> None:
        name = self._sample.name(self._key)
        effect, test = Measure.of(name, np.positive, self._effect), self._measures.get(other)
        varied = len(np.unique(self._effect)) >= 3 * FEWEST_TO_REFUSE and not self._is_ratio
        if test and varied and effect.shared(test) >= FEWEST_TO_REFUSE and effect.gap(test) < 1e-3:
            self._stop(
                f"{name} is the z-score of {test.name}, and not an effect. Pass {naming(z=name)}."
            )

    def _compare_signs(self) -> None:
        sample = self._sample
        signs = {self._key: self._beta}
        if "z" in self._values and "z" not in self.unread and (self._values["z"] < 0).any():
            signs["z"] = self._values["z"]
        if "odds_ratio" in sample and not self._is_ratio:
            signs["odds_ratio"] = sample.positive("odds_ratio") - 1
        for first, second in combinations(signs, 2):
            if "sign" in sample or not (share := _opposed(signs[first], signs[second])):
                continue
            name = sample.name(first)
            cure = "One is not for the effect allele, or is from another analysis. Leave that one "
            cure += f"unread, as in {naming(**{second: ''})}."
            if first == "beta" and not _opposed(signs[first] - 1, signs[second]):
                cure = f"{name} seems to be an odds ratio. Pass {naming(odds_ratio=name)}."
            self._stop(
                f"{name} and {sample.name(second)} have opposite signs in {share:.0%} of rows. "
                f"{cure}"
            )

    def _degrees(self) -> int:
        """The degrees of freedom with which χ² gives p, if any do."""
        for degrees in range(2, _MOST_DEGREES + 1):
            implied = Measure.of("", lambda p, k=degrees: chdtri(k, p) ** 0.5, self._values["p"])
            if self._measures["chisq"].gap(implied) < _SAME_STATISTIC / 4:
                return degrees
        return 0

    def _mistaken(self, key: str, other: str) -> dict[str, float]:
        """What a column might hold in place of its key, with the gap that would then be left."""
        name, test = self._sample.name(key), self._measures[other]
        causes = {
            f"{name} seems to be {called}. Pass {naming(**{meaning: name})}.": self._as(
                key, meaning
            )
            for meaning, (_, called) in _SINGLE.items()
            if meaning != key
        }
        if key == "p":
            causes[f"{name} seems to be one-sided. Pass {naming(p='')} to leave it unread."] = (
                Measure.of(name, lambda p: _z_of_p(2 * np.minimum(p, 1 - p)), self._values[key])
            )
        return {cause: measure.gap(test) for cause, measure in causes.items()}

    def _mistaken_effect(self, test: Measure) -> dict[str, float]:
        sample, key = self._sample, self._key
        e, s = sample.name(key), sample.layout.columns.get("se")
        log = np.log if self._is_ratio else np.positive
        causes: dict[str, Callable[[FloatArray, FloatArray], FloatArray]] = {
            f"{e} seems to be an odds ratio. Pass {naming(odds_ratio=e)}.":
                lambda effect, se: np.log(effect) / se,
            f"{e} seems to be a log odds ratio or a beta. Pass {naming(beta=e)}.": np.divide,
            f"{e} seems to be a z-score. Pass {naming(z=e)}.": lambda effect, _: effect,
        }  # fmt: skip
        if s:
            causes |= {
                f"{s} seems to be a variance. Pass {naming(variance=s)}.":
                    lambda effect, se: log(effect) / np.sqrt(se),
                f"{e} and {s} seem to be swapped. Pass {naming(**{key: s}, se=e)}.":
                    lambda effect, se: se / log(effect),
                f"{s} seems to be a score's se, which is 1/se. Name the effect's own se, or pass "
                f"{naming(se='')}.": lambda effect, se: log(effect) * se,
            }  # fmt: skip
        return {
            cause: Measure.of(e, z, self._effect, self._se).gap(test) for cause, z in causes.items()
        }

    def _outvote(self, key: str, first: str, second: str) -> bool:
        """Leave a column unread, unless the user asked for it."""
        if key in (self._options.columns or ()):
            return False
        self.unread.add(key)
        name, *others = (self._measures[k].name for k in (key, first, second))
        self._notes.add(
            f"{self._sample.source}: {name} was left unread, since it disagrees with "
            f"{' and '.join(others)}, which agree."
        )
        return True

    def _disagree(
        self, first: str, second: str, causes: dict[str, float], *, tolerable: bool = False
    ) -> None:
        ours, theirs = self._measures[first], self._measures[second]
        problem = f"{theirs.name} and {ours.name} disagree throughout."
        cause = min(causes, key=causes.__getitem__)
        if causes[cause] < min(_SAME_TEST, ours.gap(theirs)) / 4:
            self._stop(f"{problem} {cause}")
        elif tolerable or ours.shared(theirs) < FEWEST_TO_REFUSE:
            used = theirs if second in P_VALUES or second == "z" else ours
            self._notes.add(
                f"{self._sample.source}: {problem} They may come from different tests, or one may "
                f"have had genomic control. z was taken from {used.name}."
            )
        else:
            ways = " or ".join(naming(**{key: ""}) for key in (first, second) if key != "effect")
            self._stop(
                f"{problem} They may belong to different traits, tests or units. Name the right "
                f"columns, or leave the wrong one unread with {ways}."
            )

    def _stop(self, problem: str) -> None:
        stop_unless_trusted("statistics", self._options.trust, f"{self._sample.source}: {problem}")


def several_degrees(source: str, column: str, degrees: int | str) -> str:
    return (
        f"{source}: {column} is from a test with {degrees} degrees of freedom. finecal turns it "
        "into the z of a test with one, so credible sets are approximate, and there is no sign."
    )
