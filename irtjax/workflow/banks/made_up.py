"""Items with typical parameters drawn at random, for simulation studies."""

from typing import Any

import numpy as np

from irtjax.families.base import Family
from irtjax.families.operations import OperationFamily
from irtjax.families.parameter import Parameter
from irtjax.model.items import Block
from irtjax.model.population import Population
from irtjax.workflow.banks.bank import Bank
from irtjax.workflow.banks.blank import Blank

_LEAST_GAP = 0.5  # between the intercepts of steps, so that every category is used


def made_up(
    family: Family, n_items: int, n_options: int, key: Any, random: np.random.Generator
) -> Bank:
    """Each parameter is normal around its `start`, with its `spread` as the SD."""
    if isinstance(family, OperationFamily) and family.componential:
        blank = Blank.of_structure(family, key)
    else:
        size = 2 if family.responses == "binary" else n_options
        keys = {at: [size - 1] for at in range(n_items) if family.responses == "options"}
        names = [f"item{at + 1}" for at in range(n_items)]
        blank = Blank.of(names, [family] * n_items, [range(size)] * n_items, keys)  # type: ignore[arg-type]

    def draw(block: Block, p: Parameter) -> np.ndarray:
        size = p.size(block.constants)
        values = random.normal(p.start, p.spread, (1 if p.shared else len(block.columns), size))
        if p.per == "step":
            gaps = _LEAST_GAP * (np.arange(size) - (size - 1) / 2)
            return (np.sort(values) + gaps) * (1 if p.centred else -1)
        # The key is the last option, and must be the one that the ablest choose.
        return np.sort(values) if p.per == "category" and p is family.parameters[0] else values

    labels = blank.components.labels if blank.components else []
    effects = np.array([random.normal(p.start, p.spread) for p, _ in labels])
    population = Population(np.asarray(0.0), np.asarray(1.0))
    return Bank(blank.filled(blank.items.by_slot(draw), population, effects))
