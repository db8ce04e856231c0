"""Rules for N(0, I) in several dimensions. They are built on the host, in NumPy."""

from functools import cache
from math import gamma, pi

import numpy as np
lazy from scipy.special import ndtri
lazy from scipy.stats import qmc

from irtjax.numerics.quadrature import Grid

MOST_PRODUCT_DIMENSIONS = 5
REACH = 6.5  # SDs
_BEND = 3.0  # the radius from which steps grow, as posteriors widen in the tails
_INFLATION = 1.1  # of quasi-Monte Carlo nodes, so that extreme persons have some


def standard_rule(count: int, sds: np.ndarray, reach: float = REACH, variant: int = 0) -> Grid:
    """`count` nodes for posteriors whose SDs along the axes are about `sds`.

    Each `variant` has an error of its own, and reaches a little further.
    """
    if len(sds) > MOST_PRODUCT_DIMENSIONS:
        return _quasi_random(count, len(sds), variant)
    return _staggered(count, sds, reach + 0.25 * variant, variant)


def nodes_needed(sds: np.ndarray, error: float, reach: float = REACH) -> float:
    """How many give each person's likelihood about this relative error."""
    n = len(sds)
    # The error is a wave for each shortest vector of the dual lattice.
    n_waves, length = (2, 2.0) if n == 1 else (2 * n * (n - 1), 2**0.5)
    step = pi * length * np.sqrt(2 / np.log(n_waves**0.5 / error))
    return 2 * _volume(n, _unbent(reach)) / np.prod(step * sds)


def probes(n_dimensions: int) -> Grid:
    """A few nodes, for expectations that need only be roughly right."""
    # JAX remembers an array's conversion by its identity, whatever the precision was then.
    return Grid(*map(np.copy, _probes(n_dimensions)))


@cache
def _probes(n_dimensions: int) -> Grid:
    if n_dimensions == 1:
        return _staggered(24, np.ones(1), 5.5, 0)
    return _quasi_random(256, n_dimensions, 0, inflation=1.0)


def _staggered(count: int, sds: np.ndarray, reach: float, variant: int) -> Grid:
    """Two product grids, half a step apart, within a ball.

    In five dimensions that takes about a seventeenth of the nodes of one grid over the whole cube.
    """
    n, radius = len(sds), _unbent(reach)
    steps = sds * (2 * _volume(n, radius) / (count * np.prod(sds))) ** (1 / n)
    offset = np.full(n, 0.25) if n == 1 else np.sqrt([2, 3, 5, 7, 11][:n]) / 7
    offset[0] += variant / (4 if n == 1 else 2)
    points, room = np.empty((0, n)), radius
    while len(points) < count:
        room *= 1.03
        points = np.vstack([_in_ball(steps, offset + half, room) for half in (0, 0.5)])
    lengths = np.linalg.norm(points, axis=1)
    nearest = np.argpartition(lengths, count - 1)[:count]
    nearest = nearest[np.lexsort(points[nearest].T)]
    u = lengths[nearest].clip(1e-9) / _BEND
    growth = np.sinh(u) / u
    return Grid(points[nearest] * growth[:, None], np.log(np.cosh(u) * growth ** (n - 1)))


def _in_ball(steps: np.ndarray, offset: np.ndarray, radius: float) -> np.ndarray:
    points = np.empty((1, 0))
    for step, shift in zip(steps, offset, strict=True):
        most = int(radius / step) + 2
        axis = step * (np.arange(-most, most + 1) + shift)
        old, new = np.nonzero(np.square(points).sum(axis=1)[:, None] + axis**2 <= radius**2)
        points = np.column_stack([points[old], axis[new]])
    return points


def _quasi_random(count: int, n: int, variant: int, inflation: float = _INFLATION) -> Grid:
    """Scrambled Sobol points."""
    points = qmc.Sobol(n, seed=variant).random_base2((count - 1).bit_length())[:count]
    z = ndtri(points.clip(1e-9, 1 - 1e-9))
    return Grid(inflation * z, np.square(z).sum(axis=1) / 2)


def _unbent(reach: float) -> float:
    return _BEND * np.arcsinh(reach / _BEND)


def _volume(n: int, radius: float) -> float:
    return pi ** (n / 2) / gamma(n / 2 + 1) * radius**n
