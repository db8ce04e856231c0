"""Writing banks as versioned JSON. `docs/bank-format.md` describes the fields."""

import json
from dataclasses import asdict, fields
from os import PathLike
from typing import Any

import numpy as np

from irtjax.data.atomic import write_atomically
from irtjax.families.multidimensional import base_of
from irtjax.families.operations import OperationFamily
from irtjax.workflow.banks.groups import Groups
from irtjax.workflow.banks.record import Record
from irtjax.workflow.specification.categories import FIRST_CODE

FORMAT, VERSION = "irtjax-bank", 2


def write(record: Record, path: str | PathLike[str]) -> None:
    codebook, population = record.codebook, record.population
    head = {
        "format": FORMAT,
        "version": VERSION,
        "reading": {
            name: getattr(codebook, name)
            for name in ("missing", "omitted", "not_reached", "id_name")
        }
        | {"columns": codebook.columns._asdict()},
        "population": {
            "mean": _plain(population.mean),
            "variance": _plain(population.variance),
            "shape": _plain(population.shape),
            "se": record.population_errors and _plain(record.population_errors),
        },
        "fit": record.statistics and asdict(record.statistics),
    }
    if components := record.components:
        head["operations"] = {
            "names": components.operations,
            "estimates": _plain(components.estimates),
            "covariance": _plain(components.covariance),
        }
    if design := record.design:
        head["design"] = {
            "labels": design.labels,
            "estimates": _plain(design.estimates),
            "errors": _plain(design.errors),
        }
    if dimensions := record.dimensions:
        head["dimensions"] = {
            name: np.asarray(x).tolist() for name, x in dimensions._asdict().items()
        }
    if record.groups is not None:
        head["groups"] = _groups(record.groups)
    lines = [f" {_dump(name)}: {_dump(value)}," for name, value in head.items()]
    items = ",\n".join(f"  {_dump(item)}" for item in _item_entries(record))
    write_atomically(path, "\n".join(["{", *lines, ' "items": [', items, " ]", "}\n"]))


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, default=_listed)


def _listed(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _plain(values: Any) -> Any:
    return (
        values if values is None else np.where(np.isfinite(values), values, np.array(None)).tolist()
    )


def _groups(groups: Groups) -> dict[str, Any]:
    latent, predictors, variants = groups.latent, groups.predictors, groups.variants
    return {
        "names": [name if isinstance(name, int | float) else str(name) for name in groups.names],
        "reference": groups.reference,
        "smooth": latent.smooth,
        **{name: _plain(getattr(latent, name)) for name in ("sizes", "centres", "scatter")},
        "estimates": _plain(groups.slots),
        "covariance": _plain(groups.covariance),
        "regression": predictors and asdict(predictors),
        "items": variants and variants._replace(covariances=_plain(variants.covariances))._asdict(),
    }


def _item_entries(record: Record) -> list[dict[str, Any]]:
    entries = {}
    for block in record.items.blocks:
        for row, column in enumerate(block.columns):
            codes, size = record.codebook.items[column], block.n_slots
            recoded = codes.lookup != {code: place for place, code in enumerate(codes.labels)}
            entries[column] = {
                "name": record.codebook.names[column],
                "model": block.family.name,
                "parameters": {name: values[row].tolist() for name, values in block.params.items()},
                "n": int(record.n_responses[column]),
                "status": record.statuses[column],
                "codes": codes.labels,
                "order": codes.order,
                "key": [codes.labels[place] for place in codes.key],
                "written": list(codes.lookup.items()) if recoded else None,
                "categories": record.categories[column, : FIRST_CODE + len(codes.labels)].tolist(),
                "used": block.constants.mask[row].tolist(),
                "scores": block.constants.scores[row].tolist(),
                "covariance": None
                if record.covariances is None
                else _plain(record.covariances[column, :size, :size]),
            }
            if isinstance(family := base_of(block.family), OperationFamily):
                entries[column]["form"] = {f.name: getattr(family, f.name) for f in fields(family)}
            if record.components is not None and block.constants.structure is not None:
                entries[column]["structure"] = record.components.counts[column].tolist()
    return [entries[column] for column in sorted(entries)]
