"""The parts of a saved bank that describe its population. Damage raises a `ValueError`."""

from typing import Any

import numpy as np

from irtjax.data.background import Columns
from irtjax.model.items import Items
from irtjax.model.latent import Latent
from irtjax.model.population import Population
from irtjax.model.shapes import CENTRES
from irtjax.model.spaces import MOST_SHARED_DIMENSIONS
from irtjax.workflow.banks.groups import Groups, Variants
from irtjax.workflow.specification.dimensions import MOST_DIMENSIONS, Dimensions
from irtjax.workflow.specification.predictors import Predictors


def require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def read_columns(saved: dict[str, Any] | None) -> Columns:
    if saved is None:
        return Columns()
    names = [*saved["covariates"], *saved["others"], saved["group"] or ""]
    require(all(isinstance(name, str | int) for name in names), "a column has no name")
    return Columns(saved["group"], tuple(saved["covariates"]), tuple(saved["others"]))


def read_dimensions(saved: dict[str, Any], n_items: int) -> Dimensions:
    names, n_specific = tuple(map(str, saved["names"])), int(saved["n_specific"])
    pattern = np.array(saved["pattern"], bool).reshape(n_items, len(names))
    flags = (np.array(saved[name], bool).reshape(len(names)) for name in ("correlated", "testlet"))
    n_shared = len(names) - n_specific
    valid = 1 < len(set(names)) == len(names) <= MOST_DIMENSIONS and n_specific >= 0
    valid &= (
        0 < n_shared <= MOST_SHARED_DIMENSIONS and pattern[:, :n_shared].any(axis=1).all().item()
    )
    require(valid and pattern[:, n_shared:].sum(axis=1).max() < 2, "its dimensions are not valid")
    return Dimensions(names, pattern, *flags, n_specific, bool(saved["exploratory"]))  # type: ignore[call-arg,arg-type]


def read_population(saved: dict[str, Any], dimensions: Dimensions | None) -> Population:
    size = (len(dimensions.names),) if dimensions else ()
    mean, variance = _finite(saved["mean"], size), _finite(saved["variance"], size * 2)
    require(np.linalg.eigvalsh(np.atleast_2d(variance))[0] > 0, "its population is not valid")
    n_shared, n_specific = (dimensions.n_shared, dimensions.n_specific) if dimensions else (1, 0)
    shape = _finite(saved["shape"], (n_shared, len(CENTRES))) if saved.get("shape") else None
    return Population(mean, variance, shape, n_specific=n_specific)


def read_groups(saved: dict[str, Any], items: Items, dimensions: Dimensions | None) -> Groups:
    names, predictors = (
        tuple(saved["names"]),
        saved["regression"] and _predictors(saved["regression"]),
    )
    n, n_columns = len(names), len(predictors.names) if predictors else 0
    require(saved["reference"] in range(n) and len(set(names)) == n, "its groups are not valid")
    latent = Latent(
        _finite(saved["sizes"], (n,)),
        _finite(saved["centres"], (n, n_columns)),
        _finite(saved["scatter"], (n, n_columns, n_columns)),
        *((dimensions.n_shared, dimensions.n_specific) if dimensions else (1, 0)),
        bool(saved["smooth"]),
    )
    require((latent.sizes > 0).all(), "a group is empty")
    slots, covariance = _finite(saved["estimates"], (latent.size,)), saved["covariance"]
    covariance = covariance and np.array(covariance, float).reshape(latent.size, latent.size)
    variants = saved["items"] and _variants(saved["items"], (n, items.n_items), items.n_slots)
    return Groups(names, int(saved["reference"]), latent, slots, covariance, predictors, variants)


def _variants(saved: dict[str, Any], shape: tuple[int, int], n_slots: int) -> Variants:
    covariances = saved["covariances"]
    return Variants(
        np.array(saved["varying"], bool).reshape(shape[1]),
        _finite(saved["values"], (*shape, n_slots)),
        covariances and np.array(covariances, float).reshape(*shape, n_slots, n_slots),
        np.array(saved["n_responses"], int).reshape(shape),
        np.array(saved["statuses"], str).astype(object).reshape(shape),
    )


def _predictors(saved: dict[str, Any]) -> Predictors:
    def with_numbers(state: Any) -> Any:
        """JSON has turned the keys that were numbers into text."""
        if not isinstance(state, dict):
            return state
        return {int(k) if k.isdigit() else k: with_numbers(v) for k, v in state.items()}

    names, formula = tuple(map(str, saved["names"])), saved["formula"] and str(saved["formula"])
    levels = {name: each and list(each) for name, each in saved["levels"].items()}
    origins, scales = (_finite(saved[name], (len(names),)) for name in ("origins", "scales"))
    require((scales > 0).all(), "its regression is not valid")
    return Predictors(levels, formula, with_numbers(dict(saved["state"])), names, origins, scales)


def _finite(values: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = np.array(values, float)
    require(
        array.size == np.prod(shape) and np.isfinite(array).all(), "its population is not valid"
    )
    return array.reshape(shape)
