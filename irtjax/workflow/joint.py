"""The covariance of all estimates in their reported form, as a table."""

import numpy as np
import pandas as pd

from irtjax.estimators.covariance import Joint
from irtjax.model.parameter_map import POPULATION_SLOTS
from irtjax.workflow.record import Record
from irtjax.workflow.tables import effect_scales


def joint_table(record: Record, jacobians: np.ndarray, joint: Joint) -> pd.DataFrame:
    """`jacobians` take each item's parameters to their reported form."""
    parameter_map, places = joint.map, joint.map.places()
    own, shared, _ = parameter_map.split(parameter_map.free)
    jacobians = jacobians if joint.settling is None else jacobians @ joint.settling
    names = np.empty(own.shape, object)
    for block in record.items.blocks:
        for p, at in block.slots():
            numbered = range(1, at.stop - at.start + 1) if p.per else [""]
            names[block.columns, at] = [f"{p.reported_name}{k}" for k in numbered]

    # A tie is reported as it is in the first slot that uses it.
    ties = np.flatnonzero(shared[: parameter_map.n_ties])
    first_use = (parameter_map.design != 0).reshape(own.size, -1).argmax(axis=0)[ties]
    item, slot = np.divmod(np.concatenate([np.flatnonzero(own), first_use]), own.shape[1])
    labels = [
        (record.codebook.names[i], name) for i, name in zip(item, names[item, slot], strict=True)
    ]
    labels[own.sum() :] = [("shared", name) for _, name in labels[own.sum() :]]
    their_item, their_slot = np.divmod(places[places < own.size], own.shape[1])
    rows = jacobians[item, slot]
    loadings = np.hstack(
        [
            rows[:, their_slot] * (item[:, None] == their_item),
            np.einsum("rp,rps->rs", rows, parameter_map.design[item]),
            np.zeros((len(rows), POPULATION_SLOTS)),
        ]
    )

    effects, factors = list[tuple[str, str]](), np.zeros((0, 0))
    if record.components is not None:
        effects = [(p.reported_name, level) for p, level in record.components.labels]
        factors = np.diag(effect_scales(record.components)[1])
    elif record.design is not None and record.design.loadings is not None:
        effects, factors = record.design.labels, record.design.loadings
    tail = np.zeros((len(factors) + POPULATION_SLOTS, len(places)))
    tail[: len(factors), -POPULATION_SLOTS - factors.shape[1] : -POPULATION_SLOTS] = factors
    tail[-POPULATION_SLOTS:, -POPULATION_SLOTS:] = np.diag([1, 2 * record.population.variance])
    free = (tail * parameter_map.free[places]).any(axis=1)
    rest = [("shared", f"{name} {level}") for name, level in effects]
    rest += [("population", "mean"), ("population", "variance")]
    loadings = np.vstack([loadings, tail[free]])
    labels += [label for label, is_free in zip(rest, free, strict=True) if is_free]
    index = pd.MultiIndex.from_tuples(labels, names=["item", "parameter"])
    return pd.DataFrame(loadings @ joint.matrix @ loadings.T, index, index)
