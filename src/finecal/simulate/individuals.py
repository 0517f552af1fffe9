"""A study's people, with their genotypes and their trait."""

import numpy as np
from scipy.special import expit

from finecal.arrays import FloatArray, IntArray
from finecal.errors import require
from finecal.ld.dosages import MOST_DOSAGES
from finecal.simulate.association import linear_regression, logistic_regression
from finecal.simulate.design import Study, intercept
from finecal.simulate.population import STEPS, Population


def sample_people(
    population: Population,
    study: Study,
    causal: IntArray,
    effects: FloatArray,
    prevalence: float,
    rng: np.random.Generator,
) -> tuple[IntArray, FloatArray]:
    """Observed dosages in STEPS, people × variants, and the trait (1 for a case)."""
    population.require_phase("individual-level simulation")
    require(
        study.people * population.founders.shape[1] <= MOST_DOSAGES,
        f"A study of {study.people:,} people is over the limit of {MOST_DOSAGES:,} genotypes. "
        "Simulate it at summary level.",
    )
    scores = population.pool[0][:, causal] @ effects
    if study.n:
        people = population.mosaics(study.n, rng)
        noise = np.sqrt(max(1 - scores.var(), 0)) * rng.standard_normal(study.n)
        return people.genotypes(population.observed), people.at(
            population.founders, causal
        ) @ effects + noise

    base = intercept(scores, prevalence)
    genotypes = []
    for sign, wanted in ((1, study.cases or 0), (-1, study.controls or 0)):
        # Keeping people in proportion to the highest chance wastes few, however rare the disease.
        highest = expit(sign * base + 2 * np.maximum(sign * effects, 0).sum())
        rate = expit(sign * (base + scores)).mean() / highest
        while wanted:
            people = population.mosaics(min(int(1.1 * wanted / rate) + 20, 10**6), rng)
            chance = expit(sign * (base + people.at(population.founders, causal) @ effects))
            kept = np.flatnonzero(rng.random(len(chance)) * highest < chance)[:wanted]
            genotypes.append(people[kept].genotypes(population.observed))
            wanted -= len(kept)
    return np.concatenate(genotypes), np.repeat([1.0, 0.0], [study.cases or 0, study.controls or 0])


def analyse_people(
    study: Study, genotypes: IntArray, trait: FloatArray
) -> tuple[FloatArray, FloatArray]:
    if study.n:
        return linear_regression(genotypes, trait, steps=STEPS)
    return logistic_regression(genotypes, trait > 0, steps=STEPS)
