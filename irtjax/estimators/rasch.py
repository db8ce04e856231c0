"""Conditional and joint maximum likelihood under a problem's parameter map."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
lazy from scipy import sparse

from irtjax.estimators.affine import Estimate, Part, maximise_affine
from irtjax.estimators.by_score import ScoreLikelihood, above_lowest
from irtjax.model.items import Block
from irtjax.model.parameter_map import POPULATION_SLOTS
from irtjax.model.problem import Problem
from irtjax.numerics.programs import program


class LogOdds(NamedTuple):
    """η as `offset + jacobian @ x`, where x holds the free slots of the items and the border.

    If the origin is open, `constraints` and `targets` make all the steps sum to 0.
    """

    free: np.ndarray
    jacobian: object
    offset: np.ndarray
    constraints: np.ndarray
    targets: np.ndarray

    @classmethod
    def of(cls, problem: Problem, vector: np.ndarray) -> "LogOdds | None":
        """None unless the summed score is sufficient and η is affine in the parameters."""
        items, mask = problem.items, problem.items.mask()
        if not (items.linear and all(block.family.sets_unit for block in items.blocks)):
            return None
        free = np.array(problem.map.free)
        free[-POPULATION_SLOTS:] = False
        base = np.where(free, 0, np.nan_to_num(vector))
        nudge = free * np.random.default_rng(0).random(free.size)
        (offset, slopes, derivatives), (moved, moved_slopes, _) = (
            _relative(problem, each) for each in (base, base + nudge)
        )
        item, category = np.nonzero(above_lowest(mask))
        columns = item[:, None] * items.n_slots + np.arange(items.n_slots)
        own = sparse.csr_array(
            (derivatives.ravel(), columns.ravel(), items.n_slots * np.arange(len(item) + 1)),
            shape=(len(item), items.n_items * items.n_slots),
        )
        shared = own @ problem.map.design.reshape(own.shape[1], -1)
        jacobian = sparse.hstack([own, sparse.csr_array(shared)], format="csr")[
            :, np.flatnonzero(free)
        ]
        climbed = category - mask.argmax(axis=1)[item]
        affine = np.allclose(moved, offset + jacobian @ nudge[free])
        if not (affine and np.allclose([slopes, moved_slopes], climbed)):
            return None

        gram = (jacobian.T @ jacobian).toarray() + 1e-12 * np.eye(free.sum())
        is_open = np.allclose(
            jacobian @ np.linalg.solve(gram, jacobian.T @ climbed), climbed, atol=1e-5
        )
        tops = 1.0 * np.append(np.diff(item) > 0, True)[None][: int(is_open)]
        return cls(free, jacobian, offset, tops @ jacobian, -tops @ offset)

    def part(self, likelihood: ScoreLikelihood) -> Part:
        return Part(likelihood, self.jacobian, self.offset)

    def maximise(self, likelihood: ScoreLikelihood, hold: bool, max_iter: int = 200) -> Estimate:
        return maximise_affine(
            [self.part(likelihood)], self.constraints, self.targets, hold, max_iter
        )


def _relative(problem: Problem, vector: np.ndarray) -> list[np.ndarray]:
    """η, its slope in θ and its derivatives in the item's values, against the lowest category."""
    mask = problem.items.mask()
    lowest, features = (np.arange(len(mask)), mask.argmax(axis=1)), above_lowest(mask)
    return [(x - x[lowest][:, None])[features] for x in jax.device_get(_lines(problem, vector))]


@program
def _lines(problem: Problem, vector: Array) -> tuple[Array, Array, Array]:
    def for_item(item: Block, own: Array) -> tuple:
        def lines(own: Array) -> tuple[Array, tuple[Array, Array]]:
            slopes, intercepts = item.family.logits(item.with_vector(own).params, item.constants)  # type: ignore[attr-defined]
            return 1.0 * intercepts, (1.0 * intercepts, jnp.asarray(slopes, float))

        derivatives, values = jax.jacfwd(lines, has_aux=True)(own)
        return *values, derivatives

    return problem.items.map(for_item, problem.map.values(vector))
