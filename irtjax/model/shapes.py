"""Smooth densities: the log of the normal one plus a sum of bumps, with mean 0 and variance 1."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
lazy from scipy.special import ndtr

from irtjax.numerics.priors import Normal
from irtjax.numerics.programs import matmul, program

CENTRES, _WIDTH = np.linspace(-3.5, 3.5, 11), 0.65
HEIGHT_PRIOR = Normal(0.0, 2.0)
_POINTS = np.linspace(-8, 8, 161)[:, None]
N_SLOTS = len(CENTRES) - 2

Heights = Float[Array, "dimension bump"]


def heights_of(slots: Float[Array, "dimension slot"]) -> Heights:
    """The sums of bumps that only shift or stretch the normal are left out, as the fit would creep
    along them.
    """
    t = _POINTS
    overlaps = np.hstack([t, t**2 - 1]).T @ np.exp(-(t**2 + ((t - CENTRES) / _WIDTH) ** 2) / 2)
    rest = np.eye(len(CENTRES)) - np.linalg.pinv(overlaps) @ overlaps
    # Orthonormal by a formula with no choice of signs, so that saved slots keep their meaning.
    inner = rest[:, np.delete(np.arange(len(CENTRES)), [4, 6])]
    basis = np.linalg.solve(np.linalg.cholesky(inner.T @ inner), inner.T)
    return matmul(slots, basis.astype(slots.dtype))


def log_height(t: Float[Array, "*point dimension"], heights: Heights | None) -> Array:
    """The log density of independent dimensions before they are standardised, up to a constant."""
    return bumps(t, heights) - jnp.square(t).sum(axis=-1) / 2


def bumps(t: Float[Array, "*point dimension"], heights: Heights | None) -> Array:
    if heights is None:
        return jnp.zeros((), t.dtype)
    offsets = (t[..., None] - CENTRES.astype(t.dtype)) / _WIDTH
    return (heights * jnp.exp(-(offsets**2) / 2)).sum(axis=(-2, -1))


def moments(heights: Heights) -> tuple[Array, Array, Array]:
    """By dimension: the mean, the SD and the log of the area."""

    def of_dimension(row: Array) -> tuple[Array, Array, Array]:
        t = jnp.asarray(_POINTS, row.dtype)
        mass = jnp.exp(log_height(t, row[None])) * (t[1, 0] - t[0, 0])
        mean = (mass * t[:, 0]).sum() / mass.sum()
        variance = (mass * (t[:, 0] - mean) ** 2).sum() / mass.sum()
        return mean, jnp.sqrt(variance), jnp.log(mass.sum())

    return jax.vmap(of_dimension)(heights)


@program
def ladder(
    heights: Heights,
) -> tuple[Float[Array, "dimension point"], Float[Array, "dimension point"]]:
    """Standard scores, and the share of persons below each."""
    (mean, sd, _), t = moments(heights), jnp.linspace(-8, 8, 1601, dtype=heights.dtype)
    mass = jax.vmap(lambda row: jax.nn.softmax(log_height(t[:, None], row[None])))(heights)
    return (t - mean[:, None]) / sd[:, None], mass.cumsum(axis=1) - mass / 2


def share_below(z: np.ndarray, heights: Heights | None) -> np.ndarray:
    """On the host, for one dimension."""
    return ndtr(z) if heights is None else np.interp(z, *np.asarray(ladder(heights))[:, 0])
