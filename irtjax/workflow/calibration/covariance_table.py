"""The covariance of all estimates in their reported form, as a table."""

import numpy as np
import pandas as pd

from irtjax.estimators.covariance import Joint
from irtjax.families.multidimensional import base_of, has_slope
from irtjax.model.items import Items
from irtjax.workflow.banks.record import Record
from irtjax.workflow.banks.tables import Reported, effect_scales


def joint_table(record: Record, items: Items, columns: np.ndarray, joint: Joint) -> pd.DataFrame:
    """`items` are those of the problem, and `columns` says which of them each group takes."""
    parameter_map, places = joint.map, joint.map.places()
    own, shared, population = parameter_map.split(parameter_map.free)
    jacobians = Reported(items, None).jacobians
    jacobians = jacobians if joint.settling is None else jacobians @ joint.settling
    owners, names = _slot_names(record, items, columns)

    # A tie is reported as it is in the first slot that uses it.
    ties = np.flatnonzero(shared[: parameter_map.n_ties])
    first_use = (parameter_map.design != 0).reshape(own.size, -1).argmax(axis=0)[ties]
    item, slot = np.divmod(np.concatenate([np.flatnonzero(own), first_use]), own.shape[1])
    labels = [(owners[i], name) for i, name in zip(item, names[item, slot], strict=True)]
    labels[own.sum() :] = [("shared", name) for _, name in labels[own.sum() :]]
    their_item, their_slot = np.divmod(places[places < own.size], own.shape[1])
    rows = jacobians[item, slot]
    loadings = np.hstack(
        [
            rows[:, their_slot] * (item[:, None] == their_item),
            np.einsum("rp,rps->rs", rows, parameter_map.design[item]),
            np.zeros((len(rows), population.size)),
        ]
    )

    effects, factors = list[tuple[str, str]](), np.zeros((0, 0))
    if record.components is not None:
        effects = [(p.reported_name, level) for p, level in record.components.labels]
        factors = np.diag(effect_scales(record.components)[1])
    elif record.design is not None and record.design.loadings is not None:
        effects, factors = record.design.labels, record.design.loadings
    of_population = np.diag([1, 2 * np.ravel(record.population.variance)[0]])
    named = [("population", "mean"), ("population", "variance")]
    if record.groups is not None:
        of_population = np.vstack(
            [x.reshape(-1, population.size) for x in record.groups.quantities[1]]
        )
        kinds = record.groups.labels(record.dimension_names)
        named = [("population", " ".join(label).strip()) for kind in kinds for label in kind]
    tail = np.zeros((len(factors) + len(named), len(places)))
    tail[: len(factors), -population.size - factors.shape[1] : -population.size] = factors
    tail[len(factors) :, -population.size :] = np.where(
        abs(of_population) > 1e-14, of_population, 0
    )
    free = (tail * parameter_map.free[places]).any(axis=1)
    rest = [("shared", f"{name} {level}") for name, level in effects]
    rest += named
    loadings = np.vstack([loadings, tail[free]])
    labels += [label for label, is_free in zip(rest, free, strict=True) if is_free]
    index = pd.MultiIndex.from_tuples(labels, names=["item", "parameter"])
    return pd.DataFrame(loadings @ joint.matrix @ loadings.T, index, index)


def _slot_names(record: Record, items: Items, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The name of each item, and `[item, slot]` those of its parameters."""
    names = np.full((items.n_items, items.n_slots), "", object)
    slopes = np.array([f"a_{name}" for name in record.dimension_names], object)
    for block in items.blocks:
        for p, at in block.slots():
            numbered = range(1, at.stop - at.start + 1) if p.per else [""]
            names[block.columns, at] = [f"{p.reported_name}{k}" for k in numbered]
            if record.dimensions is None:
                continue
            if p.per == "dimension":
                names[block.columns, at] = slopes[block.constants.dimensions[:, 1:]]
            elif p.name == "a" and has_slope(base_of(block.family)) and not p.shared:
                names[block.columns, at] = slopes[block.constants.dimensions[:, :1]]
            elif p.name == "intercept" and not p.per:
                names[block.columns, at] = "intercept1"
    owners = np.resize(np.array(record.codebook.names, object), items.n_items)
    if record.groups is not None and record.variants is not None:
        owners[columns] = np.array(record.codebook.names, object)
        for name, row, n in zip(
            record.groups.names, columns, record.variants.n_responses, strict=True
        ):
            names[row[record.variants.varying & (n > 0)]] += f" [{name}]"
    return owners, names
