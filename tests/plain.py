"""Slow, plain statements of what the kernels compute."""

import numpy as np
from scipy.special import expit, softmax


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
