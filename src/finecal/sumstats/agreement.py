"""Whether a file's statistics tell one story: beta/se, z, χ² and p, each against the others."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy.special import chdtri

from finecal.arrays import FloatArray
from finecal.errors import Notes, naming
from finecal.options.checks import stop_unless_trusted
from finecal.options.reading import ReadOptions
from finecal.sumstats.layout import P_VALUES
from finecal.sumstats.measures import (
    FEWEST_TO_JUDGE,
    FEWEST_TO_REFUSE,
    SAME_DATA,
    SAME_STATISTIC,
    SAME_TEST,
    SINGLE,
    Measure,
    rounding,
    z_of_p,
)
from finecal.sumstats.piece import Piece

_MOST_DEGREES = 20
# Two tests of the same data differ in sign only where both are all but zero.
_STRAY_SIGNS = 0.03


def _opposed(first: FloatArray, second: FloatArray) -> float:
    """The share of rows with opposite signs, or 0 if they are too few to matter."""
    both = np.sign(first) * np.sign(second)
    opposite, compared = np.count_nonzero(both < 0), np.count_nonzero(np.abs(both) > 0)
    return opposite / compared if opposite >= max(FEWEST_TO_JUDGE, _STRAY_SIGNS * compared) else 0


class Agreement:
    """Judges a sample of rows. `unread` has the keys that the other statistics outvote."""

    def __init__(self, sample: Piece, options: ReadOptions, notes: Notes) -> None:
        self._sample, self._options, self._notes = sample, options, notes
        self.unread: set[str] = set()
        self._values = {key: sample.numbers(key) for key in SINGLE if key in sample}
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
        return Measure.of(self._sample.name(key), SINGLE[meaning][0], self._values[key])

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
        if measures[first].gap(measures[second]) < SAME_STATISTIC:
            return
        for judge in (key for key in ("effect", "z", "chisq") if key in measures):
            near, far = sorted((first, second), key=lambda key: measures[judge].gap(measures[key]))
            if measures[judge].gap(measures[near]) < SAME_STATISTIC and self._outvote(
                far, near, judge
            ):
                return
        self._disagree(second, first, self._mistaken(second, first) | self._mistaken(first, second))

    def _compare_effect(self, p: str) -> None:
        effect, test = self._measures["effect"], self._measures[p]
        gap = effect.gap(test)
        if gap >= SAME_TEST:
            causes = self._mistaken(p, "effect") | self._mistaken_effect(test)
            self._disagree("effect", p, causes, tolerable=gap < SAME_DATA)

    def _compare_statistic(self, key: str, p: str | None) -> None:
        measures = self._measures
        others = [
            k for k in (p, "effect", "z") if k and k in measures and k not in (key, *self.unread)
        ]
        if not others or any(measures[key].gap(measures[k]) < SAME_STATISTIC for k in others[:2]):
            return
        for first, second in combinations(others, 2):
            agree = measures[second].gap(measures[first]) < SAME_DATA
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
            if self._measures["chisq"].gap(implied) < SAME_STATISTIC / 4:
                return degrees
        return 0

    def _mistaken(self, key: str, other: str) -> dict[str, float]:
        """What a column might hold in place of its key, with the gap that would then be left."""
        name, test = self._sample.name(key), self._measures[other]
        causes = {
            f"{name} seems to be {called}. Pass {naming(**{meaning: name})}.": self._as(
                key, meaning
            )
            for meaning, (_, called) in SINGLE.items()
            if meaning != key
        }
        if key == "p":
            causes[f"{name} seems to be one-sided. Pass {naming(p='')} to leave it unread."] = (
                Measure.of(name, lambda p: z_of_p(2 * np.minimum(p, 1 - p)), self._values[key])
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
        if causes[cause] < min(SAME_TEST, ours.gap(theirs)) / 4:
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
