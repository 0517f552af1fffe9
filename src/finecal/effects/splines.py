"""Spline bases, and the smoother built on them."""

from collections.abc import Callable
from functools import cache

import numpy as np

from finecal.arrays import FloatArray
from finecal.effects.estimate import EXTREME_Z

_MOST_KNOTS = 200
_GROUPS = 2000
# Candidate smoothing parameters, from a rough curve to a straight line.
_SMOOTHNESS = np.logspace(-6, 10, 65)


def natural_basis(x: FloatArray, knots: FloatArray) -> FloatArray:
    """Natural cubic splines at `x`, whose coefficients are their values at the knots."""
    splines, inside = _natural_splines(knots), np.clip(x, knots[0], knots[-1])
    basis, outside = splines(inside), x != inside
    # Past the boundary knots, the curve goes on straight.
    basis[outside] += (x - inside)[outside, None] * splines(inside[outside], 1)
    return basis


def roughness(knots: FloatArray) -> FloatArray:
    """The matrix whose quadratic form in those coefficients is ∫f″²."""
    bends, gaps = _natural_splines(knots)(knots, 2), np.diff(knots)[:, None]
    middle, change = (bends[1:] + bends[:-1]) / 2, np.diff(bends, axis=0)
    return middle.T @ (gaps * middle) + change.T @ (gaps * change) / 12


def _natural_splines(knots: FloatArray) -> Callable[..., FloatArray]:
    from scipy.interpolate import CubicSpline  # The default correction need not wait for it.

    return CubicSpline(knots, np.eye(len(knots)), bc_type="natural")


@cache
def thin_plate_basis(points: int, rank: int) -> tuple[FloatArray, FloatArray]:
    """The best few mixes of natural splines with a knot at each of some even points (Wood 2003)."""
    x = np.linspace(0, rank - 1, points)
    values, vectors = np.linalg.eigh(np.abs(x[:, None] - x) ** 3)
    top = np.argsort(-np.abs(values))[:rank]
    line = np.column_stack([np.ones(points), x])
    free = np.linalg.svd(line.T @ vectors[:, top])[2][2:].T
    basis = np.linalg.qr(np.hstack([line, vectors[:, top] * values[top] @ free]))[0]
    return basis, basis.T @ roughness(x) @ basis


def falling_basis(points: int, rank: int) -> FloatArray:
    """A constant, and smooth steps down (summed B-splines), at some even points."""
    from scipy.interpolate import BSpline

    x, knots = np.linspace(1, rank - 2, points), np.arange(-2.0, rank + 2)
    bumps = BSpline.design_matrix(x, knots, 3).toarray()
    return -bumps[:, ::-1].cumsum(axis=1)[:, ::-1]


def between(values: FloatArray, places: FloatArray) -> FloatArray:
    """Interpolate `values` at fractional indices, which are overwritten."""
    np.clip(places, 0, len(values) - 1, out=places)
    below = places.astype(np.intp)
    places -= below
    places *= np.diff(values, append=values[-1])[below]
    places += values[below]
    return places


def smooth(x: FloatArray, y: FloatArray, *, at: FloatArray) -> FloatArray:
    """A smoothing spline of `y` on z-scores `x`, with smoothness by generalised cross-validation.

    Points are pooled in narrow groups first, so the cost is a few passes over them. SciPy's
    own smoothing spline takes twenty times as long on the groups alone.
    """
    x = np.clip(x, -EXTREME_Z, EXTREME_Z)
    low, span = x.min(), np.ptp(x)
    if span == 0:
        return np.full(len(at), y.mean())
    place = (x - low) * (_GROUPS / span)
    group = place.astype(np.intp)
    counts = np.bincount(group)
    used = np.flatnonzero(counts)
    centres, means = (np.bincount(group, values)[used] / counts[used] for values in (place, y))
    counts = counts[used]
    ranks = np.linspace(1, len(x), min(_MOST_KNOTS, len(x)))
    knots = centres[np.unique(counts.cumsum().searchsorted(ranks))] / _GROUPS
    if len(knots) < 4:
        return np.full(len(at), y.mean())

    nodes = np.arange(_GROUPS + 1)
    both = natural_basis(np.append(centres, nodes).astype(float) / _GROUPS, knots)
    basis = both[: len(centres)]
    gram = basis.T @ (counts[:, None] * basis)
    # In this basis the fit at any smoothness is a separate shrinkage of each coordinate.
    root = np.linalg.inv(np.linalg.cholesky(gram))
    stiffness, rotation = np.linalg.eigh(root @ roughness(knots) @ root.T)
    stiffness[:2] = 0  # A straight line costs nothing.
    coordinates = rotation.T @ root @ (basis.T @ (counts * means))
    kept = 1 / (1 + np.outer(_SMOOTHNESS / stiffness[2] * 1e-6, stiffness))
    residual = np.einsum("i,i", y, y) - (kept * (2 - kept)) @ coordinates**2
    score = residual / np.maximum(len(x) - kept.sum(axis=1), 1e-3) ** 2
    curve = both[len(centres) :] @ (root.T @ (rotation @ (kept[score.argmin()] * coordinates)))
    return between(curve, (at - low) * (_GROUPS / span))
