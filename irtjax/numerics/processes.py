"""Sharing values among the processes of `jax.distributed`. All of them must make each call."""

import json
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
lazy from jax.experimental.multihost_utils import process_allgather

from irtjax.errors import InputError


def gather(array: Any) -> np.ndarray:
    """With a leading axis of processes. Bytes are sent, so no precision is lost."""
    array = np.asarray(array)
    try:
        raw = process_allgather(np.frombuffer(array.tobytes(), np.uint8))
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        raise ConnectionError(
            f"Another process has stopped or cannot be reached: {error}"
        ) from None
    return np.frombuffer(raw.tobytes(), array.dtype).reshape(-1, *array.shape)


def total(tree: Any) -> Any:
    """Every process adds in the same order, so all get the same bits and take the same steps."""
    leaves, structure = jax.tree.flatten(tree)
    joined = gather(np.concatenate([np.ravel(leaf) for leaf in leaves], dtype=float)).sum(axis=0)
    parts = np.split(joined, np.cumsum([np.size(leaf) for leaf in leaves[:-1]], dtype=int))
    return jax.tree.unflatten(structure, map(np.reshape, parts, map(np.shape, leaves), strict=True))


def gather_json(value: Any) -> list[Any]:
    text = json.dumps(value).encode()
    padded = text.ljust(gather(len(text)).max())
    return [json.loads(each.tobytes()) for each in gather(np.frombuffer(padded, np.uint8))]


def together(function: Callable[[], Any]) -> Any:
    """Its result here. Bad input in any one process is raised in all, so that none waits."""
    try:
        result, message = function(), None
    except InputError as error:
        result, message = None, str(error)
    for number, text in enumerate(gather_json(message)):
        if text is not None:
            raise InputError(f"In process {number}: {text}")
    return result
