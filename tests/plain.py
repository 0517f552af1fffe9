"""Slow, plain statements of what the kernels compute."""

from itertools import product

import numpy as np
from scipy.special import expit, softmax
from scipy.stats import multivariate_normal


def posterior(z, se, prior_sd, weights=1.0):
    shrinkage = prior_sd**2 / (prior_sd**2 + se**2)
    return softmax(np.log(weights) + (np.log(1 - shrinkage) + shrinkage * z**2) / 2, axis=-1)


def coverage(
    z,
    se,
    r,
    *,
    level=0.95,
    prior_sd=0.2,
    replicates=1000,
    seed=0,
    weights=1.0,
    mean_z=None,
):
    """Coverage, and coverage given the set's size, from a sorted set in every replicate."""
    pip = posterior(z, se, prior_sd, weights)
    size = np.searchsorted(np.sort(pip)[::-1].cumsum(), level, side="right") + 1
    values, vectors = np.linalg.eigh(r)
    noise = np.random.default_rng(seed).standard_normal((replicates, len(z)))
    noise = noise @ (vectors * np.sqrt(np.maximum(values, 0))).T
    held = total = held_of_size = of_size = 0.0
    for causal in np.flatnonzero(pip > 0.001):
        again = (mean_z or pip @ np.abs(z)) * r[causal] + noise
        again = posterior(again, se, prior_sd, weights)
        ranked = -np.sort(-again, axis=1)
        sizes = (ranked.cumsum(axis=1) <= level).sum(axis=1) + 1
        holds = again[:, causal] >= ranked[np.arange(len(again)), sizes - 1] * (1 - 1e-6)
        held, total = held + pip[causal] * holds.mean(), total + pip[causal]
        held_of_size += pip[causal] * (holds & (sizes == size)).mean()
        of_size += pip[causal] * (sizes == size).mean()
    return held / total, held_of_size / of_size if of_size else None


def move(target, variants, parts):
    """Each candidate's prior weight times its Bayes factor for one more effect beside these."""
    z, r, noise = target.z, target.r.astype(float), target.noise
    inverse = np.linalg.inv(
        r[np.ix_(variants, variants)]
        + np.diag(1 / (target.variances[parts] * target.scales[variants]))
    )
    fitted = z[variants] @ inverse @ z[variants]
    residual = z - r[:, variants] @ inverse @ z[variants]
    left = 1 - np.diag(r[:, variants] @ inverse @ r[variants])
    chi2 = np.where(left > noise.least_left, residual**2 / left, 0)
    best = chi2.argmax()
    level = 1 - (fitted + chi2[best]) * noise.per_person + fitted * noise.error
    level += noise.error * (z - residual)[best] ** 2 / (noise.heterozygosity * left)[best]
    q = target.variances[:, None] * target.scales * left / level
    factors = target.mixture @ (np.exp(chi2 / level * q / (1 + q) / 2) / np.sqrt(1 + q))
    return target.weights * factors * (left > noise.least_left)


def chances(target, slots):
    """The chance that each candidate is a cause, by listing every configuration."""
    r, count = target.r.astype(float), len(target.z)
    choices = [(0, 0.0, 1.0)] + [
        (j, variance * target.scales[j], np.exp(target.log_odds) * target.weights[j] * share)
        for j in range(count)
        for variance, share in zip(target.variances, target.mixture, strict=True)
    ]
    total, effects = 0.0, np.zeros(count)
    for chosen in product(choices, repeat=slots):
        variants, variances, priors = map(np.array, zip(*chosen, strict=True))
        covariance = r + r[:, variants] * variances @ r[variants]
        weight = priors.prod() * multivariate_normal.pdf(target.z, cov=covariance)
        total += weight
        effects += weight * np.isin(range(count), variants[variances > 0])
    return effects / total


def forward_selection(r, target, ridge, chance, most):
    """The proxies that predict one variant best, and their weights."""
    chosen, explained, weights = [], 0.0, np.empty(0)

    def fit(proxies):
        among = r[np.ix_(proxies, proxies)] + ridge * np.eye(len(proxies))
        weights = np.linalg.solve(among, r[proxies, target])
        return weights @ r[proxies, target], weights

    while len(chosen) < most:
        others = [j for j in range(len(r)) if j != target and j not in chosen]
        best = max(others, key=lambda j: fit([*chosen, j])[0])
        if fit([*chosen, best])[0] - explained <= chance * (1 - explained):
            break
        chosen.append(best)
        explained, weights = fit(chosen)
    return chosen, weights


def logistic(dosage, is_case):
    design, coefficients = np.column_stack([np.ones(len(dosage)), dosage]), np.zeros(2)
    for _ in range(25):
        risk = expit(design @ coefficients)
        covariance = np.linalg.inv(design.T @ (design * (risk * (1 - risk))[:, None]))
        coefficients += covariance @ design.T @ (is_case - risk)
    return coefficients[1], np.sqrt(covariance[1, 1])


def impute(templates, target, typed, switches, miscopy, places):
    """Li and Stephens's model, by forward and backward passes with full transition matrices."""
    count = len(templates)
    emissions = np.where(templates[:, typed] == target[typed], 1, miscopy).T
    moves = [(1 - switch) * np.eye(count) + switch / count for switch in switches]
    forward, backward = [emissions[0]], [np.ones(count)]
    for site in range(1, len(typed)):
        forward.append(forward[-1] @ moves[site] * emissions[site])
        backward.insert(0, moves[-site] @ (backward[0] * emissions[-site]))
    copied = np.array(forward) * np.array(backward)
    at_sites = copied / copied.sum(axis=1, keepdims=True) @ templates
    return np.array([np.interp(p, range(len(typed)), at_sites[:, v]) for v, p in enumerate(places)])
