"""From `fixed=`, `equal=` and `start=` to a parameter map and the values to start from."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from irtjax.data.labels import Name, as_list, marked
from irtjax.errors import InputError, listing, unknown
from irtjax.families.parameter import Parameter
from irtjax.model.items import Block, Items
from irtjax.model.parameter_map import POPULATION_SLOTS, Effects, ParameterMap, family_ties
from irtjax.workflow.specification.values import Values


def constrain(
    items: Items,
    names: Sequence[Name],
    fixed: Values,
    equal: Any,
    start: Values,
    effects: Effects | None,
) -> tuple[ParameterMap, np.ndarray, bool]:
    """The map, its flat vector with NaN where the data give the start, and whether it is anchored.

    An item that is fixed whole anchors the scale, so the population is then free.
    """
    active = items.active
    values, as_reported = fixed.by_slot(items)
    values = np.where(active, values, np.nan)
    ties, tied_as_reported = _ties(items, names, equal)
    _spread_through_ties(values, as_reported, ties, tied_as_reported, names)
    is_fixed = ~np.isnan(values)
    _check_centred(items, names, is_fixed, active)
    as_reported = np.where(is_fixed, as_reported, tied_as_reported)

    flags = as_reported if as_reported.any() else None
    parameter_map = ParameterMap.of(items, (False, False), is_fixed, ties, flags, effects)
    parameter_map.effects(parameter_map.free)[~np.isnan(fixed.effects.vector)] = False
    anchored = bool((active.any(axis=1) & ~parameter_map.moving().any(axis=1)).any())
    parameter_map.free[-POPULATION_SLOTS:] = free = (
        anchored and "mean" not in fixed.population,
        (anchored or items.sets_unit) and "variance" not in fixed.population,
    )

    slopes = {p.name: p.start for block in items.blocks for p in block.family.parameters}
    begin = np.where(as_reported, np.nan, start.by_slot(items, slopes)[0])
    begin = np.where(is_fixed, values, np.where(active, begin, items.host_values()))
    tied = parameter_map.design != 0
    shared = [begin[column].mean() if column.any() else 0.0 for column in np.moveaxis(tied, -1, 0)]
    held = fixed.effects.vector
    shared[parameter_map.n_ties :] = np.where(np.isnan(held), start.effects.vector, held)
    population = [
        fixed.population.get(name, start.population.get(name, np.nan) if is_free else standard)
        for name, is_free, standard in zip(("mean", "variance"), free, (0.0, 1.0), strict=True)
    ]
    own = np.where(tied.any(axis=-1), 0, begin).ravel()
    return (
        parameter_map,
        np.array([*own, *shared, population[0], np.log(population[1]) / 2]),
        anchored and any(free),
    )


def _ties(items: Items, names: Sequence[Name], equal: Any) -> tuple[np.ndarray, np.ndarray]:
    """Numbers that tied slots share, and which slots are tied in their reported form."""
    ties = np.array(family_ties(items))
    as_reported = np.zeros(ties.shape, bool)
    wanted = equal if isinstance(equal, Mapping) else dict.fromkeys(as_list(equal))
    known = {
        n for b in items.blocks for p in b.family.parameters for n in (p.name, p.reported_name)
    }
    for name, sets in wanted.items():
        if name not in known:
            raise unknown("parameter", name, sorted(known))

        entry, relative = _entries(items, name)
        if (items.by_slot(lambda _, p: p.per == "operation") & (entry > 0)).any():
            raise InputError(f"equal=: all items share each operation's {name} already.")
        centred = items.by_slot(lambda _, p: p.centred) & (entry > 0)
        sets = [names] if sets is None else as_list(sets)
        for members in [sets] if all(isinstance(each, str | int) for each in sets) else sets:
            inside = marked(members, names, "equal=")[:, None]
            if len(np.unique(items.mask()[(inside & centred).any(axis=1)], axis=0)) > 1:
                raise InputError(
                    f"equal=: items can share {name} only if they have the same options."
                )
            for k in range(1, entry.max() + 1):
                slots = inside & (entry == k)
                ties[slots | np.isin(ties, ties[slots & (ties > 0)])] = ties.max() + 1
                as_reported |= slots & relative
    return ties, as_reported


def _entries(items: Items, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Which entry of the parameter each slot is, from 1, and whether it is relative to another."""

    def entry(block: Block, p: Parameter) -> np.ndarray:
        return (name in (p.name, p.reported_name)) * np.arange(1, p.size(block.constants) + 1)

    def relative(block: Block, p: Parameter) -> bool:
        return bool(p.form and p.form.needs and p.form.name == name)

    return items.by_slot(entry) * items.active, items.by_slot(relative)


def _spread_through_ties(
    values: np.ndarray,
    as_reported: np.ndarray,
    ties: np.ndarray,
    tied_as_reported: np.ndarray,
    names: Sequence[Name],
) -> None:
    """Fixing one of several equal parameters fixes them all."""
    given = ~np.isnan(values)
    for number in np.unique(ties[given & (ties > 0)]):
        group = ties == number
        if (given | ~group).all():
            continue
        if (
            np.ptp(values[group & given]) > 1e-6
            or (as_reported != tied_as_reported)[group & given].any()
        ):
            members = listing(names[i] for i in np.flatnonzero(group.any(axis=1)).tolist())
            raise InputError(
                f"fixed= conflicts with a parameter that {members} share. Fix it for each."
            )
        values[group], as_reported[group] = values[group & given][0], tied_as_reported[group]


def _check_centred(
    items: Items, names: Sequence[Name], fixed: np.ndarray, active: np.ndarray
) -> None:
    for block in items.blocks:
        for parameter, at in block.slots():
            rows, needed = fixed[block.columns, at], active[block.columns, at]
            partial = rows.any(axis=1) & (rows != needed).any(axis=1)
            if parameter.centred and partial.any():
                raise InputError(
                    f"fixed=: the entries of {parameter.name} sum to 0, so they are fixed all "
                    f"together or not at all. {names[block.columns[partial][0]]} lacks some."
                )
