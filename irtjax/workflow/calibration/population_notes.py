"""What a reader should know of a fit's groups, covariates, dimensions and sample."""

from collections.abc import Iterator

import numpy as np

from irtjax.errors import listing
from irtjax.estimators.driver import Solution
from irtjax.model.priors import spread_slots_of
from irtjax.numerics.lattices import MOST_PRODUCT_DIMENSIONS
from irtjax.workflow.specification.setup import Setup

_FEW_CLUSTERS = 30


def population_notes(setup: Setup, solution: Solution, rotation: str | None) -> Iterator[str]:
    yield from _sample(setup)
    yield from _runaways(setup, solution)
    if setup.extension is None or solution.problem.latent is None:
        return
    grouping, predictors, dimensions, _ = setup.extension
    if len(grouping.names) > 1:
        free = listing(np.array(setup.responses.items, object)[grouping.varying])
        items = (
            f"Items that differ between the groups: {free}." if free else "All items are invariant."
        )
        yield f"The reference group is {grouping.names[grouping.reference]}. {items}"
    if predictors is not None:
        yield "The mean of ability is that at covariates of 0, and the variance is the residual's."
        if moved := [
            f"{n} from {x:.6g}"
            for n, x in zip(predictors.names, predictors.origins, strict=True)
            if x
        ]:
            yield f"Covariates far from 0 are measured from their means: {listing(moved)}."
    if solution.problem.latent.smooth:
        yield "The distribution of ability has a smooth shape, whose coefficients a prior holds."
    if dimensions is not None:
        rule = (
            "quasi-Monte Carlo" if dimensions.n_shared > MOST_PRODUCT_DIMENSIONS else "product-grid"
        )
        yield (
            f"The {rule} nodes leave an error of about {solution.integration_error:.2g} in the "
            "log-likelihood."
        )
    if rotation is not None:
        yield f"The rotation of the factors is {rotation}."


def _sample(setup: Setup) -> Iterator[str]:
    persons = setup.responses.persons
    if persons.weights is not None:
        yield "Sampling weights are scaled to sum to the number of persons."
    if persons.clusters is not None:
        count = len(np.unique(persons.clusters))
        few = f" With fewer than {_FEW_CLUSTERS}, they tend to be too small." * (
            count < _FEW_CLUSTERS
        )
        yield f"Standard errors are by the sandwich, over {count:,} clusters.{few}"
    elif persons.weights is not None:
        yield "Standard errors are by the sandwich, and take the persons as sampled one by one."


def _runaways(setup: Setup, solution: Solution) -> Iterator[str]:
    problem, away = solution.problem, solution.divergence.spreads
    held = "a prior holds it" if problem.priors.densities is None else "it was stopped on the way"
    slots, is_correlation = spread_slots_of(problem.latent)
    owners = [""]
    if setup.extension is not None:
        grouping, _, dimensions, _ = setup.extension
        groups = [f" in group {name}" * (len(grouping.names) > 1) for name in grouping.names]
        names = [f" {name}" for name in dimensions.names] if dimensions else [""]
        later = np.tril_indices(dimensions.n_shared if dimensions else 1, -1)[0]
        owners = [name + group for group in groups for name in names]
        owners += [names[at] + group for group in groups for at in later]
    for at in np.flatnonzero(away):
        if is_correlation[at]:
            yield f"Ability{owners[at]} tends to follow wholly from the others, and {held}."
        else:
            way = "0" if solution.vector[slots[at]] < 0 else "infinity"
            yield f"The variance of ability{owners[at]} tends to {way}, and {held}."
