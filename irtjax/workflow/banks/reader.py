"""Reading saved banks, and refusing damaged ones. `docs/bank-format.md` describes the fields."""

import json
from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import numpy as np

from irtjax.data.cells import MOST_CODES
from irtjax.data.codebook import Codebook, ItemCodes, Order
from irtjax.data.labels import labels
from irtjax.errors import InputError
from irtjax.families.averaged import AveragedDistractor
from irtjax.families.base import Family
from irtjax.families.catalog import FAMILIES, as_family
from irtjax.families.constants import Constants
from irtjax.model.chunks import MISSING
from irtjax.model.items import Items
from irtjax.model.model import UNKNOWN
from irtjax.workflow.banks.population_reader import (
    read_columns,
    read_dimensions,
    read_groups,
    read_population,
    require,
)
from irtjax.workflow.banks.record import METHODS, LinearEffects, Record, Statistics
from irtjax.workflow.banks.writer import FORMAT, VERSION
from irtjax.workflow.specification.categories import FIRST_CODE
from irtjax.workflow.specification.components import Components
from irtjax.workflow.specification.dimensions import Dimensions


def read(path: str | PathLike[str], families: Iterable[Any]) -> Record:
    known = FAMILIES | {f.name: f for f in map(as_family, (AveragedDistractor, *families))}
    try:
        content = json.loads(Path(path).read_bytes())
        require(
            isinstance(content, dict) and content.get("format") == FORMAT, "it has no format mark"
        )
        if content["version"] not in range(1, VERSION + 1):
            raise InputError(
                f"{path} is in bank format {content['version']}, and this irtjax reads formats up "
                f"to {VERSION}. Upgrade irtjax to open it."
            )
        return _record(content, known)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except InputError:
        raise
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is not an irtjax bank, or is damaged: {reason}.") from None


def _record(content: dict[str, Any], known: dict[str, Family]) -> Record:
    entries, reading, population = content["items"], content["reading"], content["population"]
    names = tuple(entry["name"] for entry in entries)
    require(all(isinstance(name, str | int) for name in names), "an item has no name")
    require(0 < len(names) == len(set(map(str, names))), "its items are absent or repeated")
    if strangers := {entry["model"] for entry in entries} - set(known):
        raise InputError(
            f"The bank uses the model {strangers.pop()!r}, which is not built in. Pass its family: "
            "irtjax.load(path, families=[...])."
        )
    codebook = Codebook(
        names,
        tuple(map(_item_codes, entries)),
        tuple(labels(reading["missing"])),
        tuple(labels(reading["omitted"])),
        bool(reading["not_reached"]),
        reading["id_name"],
        read_columns(reading.get("columns")),
    )
    families = _families(entries, known)
    components = (
        _components(content["operations"], entries, families)
        if any("structure" in each for each in entries)
        else None
    )
    dimensions = (
        read_dimensions(content["dimensions"], len(entries)) if "dimensions" in content else None
    )
    items, categories = (
        _items(entries, families, components, dimensions),
        _stack(entries, "categories", UNKNOWN, np.int8),
    )
    require(
        categories.min() >= UNKNOWN and (categories[:, 1] == MISSING).all(),
        "a category is out of range",
    )
    in_use = np.take_along_axis(items.mask(), categories.clip(0).astype(np.intp), axis=1)
    require((in_use | (categories < 0)).all(), "a code leads to an unused category")
    covariances, errors, fit = None, population["se"], content["fit"]
    if errors is not None:
        errors = tuple(np.array(errors, float).reshape(2).tolist())
    if entries[0]["covariance"] is not None:
        covariances = np.zeros((items.n_items, items.n_slots, items.n_slots))
        for block in items.blocks:
            blocks = np.array([entries[column]["covariance"] for column in block.columns], float)
            covariances[block.columns, : block.n_slots, : block.n_slots] = blocks.reshape(
                -1, block.n_slots, block.n_slots
            )
    return Record(
        *(codebook, items, read_population(population, dimensions), categories),
        np.array([int(entry["n"]) for entry in entries]),
        tuple(str(entry["status"]) for entry in entries),
        *(covariances, errors),
        None if fit is None else _statistics(fit),
        components,
        _design(content["design"]) if "design" in content else None,
        read_groups(content["groups"], items, dimensions)
        if "groups" in content or dimensions
        else None,
        dimensions,
    )


def _design(saved: dict[str, Any]) -> LinearEffects:
    names = [(str(name), str(level)) for name, level in saved["labels"]]
    estimates, errors = (
        None if saved[each] is None else np.array(saved[each], float).reshape(len(names))
        for each in ("estimates", "errors")
    )
    require(estimates is not None, "its design has no estimates")
    return LinearEffects(names, None, estimates, errors)


def _statistics(saved: dict[str, Any]) -> Statistics:
    kinds = Statistics.__annotations__
    require(saved.get("method", "mml") in METHODS, "its method is not known")
    return Statistics(**{name: kinds[name](saved[name]) for name in kinds if name in saved})


def _item_codes(entry: dict[str, Any]) -> ItemCodes:
    codes = tuple(labels(entry["codes"]))
    places = {code: place for place, code in enumerate(codes)}
    require(
        len(places) + FIRST_CODE == len(entry["categories"]) <= MOST_CODES + FIRST_CODE,
        "codes and categories differ",
    )
    lookup = {labels(code)[0]: int(place) for code, place in entry["written"] or places.items()}
    require(
        all(MISSING <= place < len(codes) for place in lookup.values()), "a code is out of range"
    )
    require(entry["order"] in get_args(Order), "an order is not known")
    return ItemCodes(
        codes, lookup, entry["order"], tuple(places[code] for code in labels(entry["key"]))
    )


def _families(entries: list[dict[str, Any]], known: dict[str, Family]) -> list[Family]:
    forms = [(entry["model"], json.dumps(entry.get("form"))) for entry in entries]
    made = {
        (name, form): known[name] if form == "null" else replace(known[name], **json.loads(form))
        for name, form in set(forms)
    }
    return [made[form] for form in forms]


def _components(
    saved: dict[str, Any], entries: list[dict[str, Any]], families: list[Any]
) -> Components:
    members = [i for i, entry in enumerate(entries) if "structure" in entry]
    rows = np.array([entries[i]["structure"] for i in members], np.int8)
    counts = np.zeros((len(entries), rows.shape[1], len(saved["names"])), np.int8)
    counts[members] = rows
    require(
        rows.min() >= 0 and families[members[0]].structure is True, "its structure is not valid"
    )
    components = Components.of(families[members[0]], list(map(str, saved["names"])), counts)
    size, covariance = len(components.labels), saved["covariance"]
    return replace(
        components,
        estimates=np.array(saved["estimates"], float).reshape(size),
        covariance=covariance and np.array(covariance, float).reshape(size, size),
    )


def _items(
    entries: list[dict[str, Any]],
    families: list[Family],
    components: Components | None,
    dimensions: Dimensions | None,
) -> Items:
    used, scores = _stack(entries, "used", False, bool), _stack(entries, "scores", 0, np.uint8)
    items = Items.of(
        families, Constants.of(used, scores, components.structure if components else None)
    )
    items = items if dimensions is None else dimensions.applied(items)
    for block in items.blocks:
        require(
            block.family.responses != "binary" or block.n_categories == 2, "too many categories"
        )
        for name, values in block.params.items():
            given = np.array(
                [entries[column]["parameters"][name] for column in block.columns], float
            )
            require(
                given.shape == values.shape and np.isfinite(given).all(), f"{name} is not valid"
            )
            values[:] = given
    return items


def _stack(entries: list[dict[str, Any]], field: str, fill: Any, dtype: Any) -> np.ndarray:
    width = max(len(entry[field]) for entry in entries)
    require(width <= MOST_CODES + FIRST_CODE, "an item has too many categories")
    return np.array(
        [entry[field] + [fill] * (width - len(entry[field])) for entry in entries], dtype
    )
