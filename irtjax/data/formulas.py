"""Formulas of covariates. A saved bank may hold one, so only arithmetic is let through."""

import ast
import re
from typing import Any

import numpy as np
import pandas as pd
lazy from formulaic import Formula, ModelSpec
lazy from formulaic.errors import FormulaicError

from irtjax.errors import InputError, listing

_MATHS = ("log", "log2", "log10", "exp", "sqrt", "abs")
_FUNCTIONS = (
    *("C", "I", "center", "scale", "poly", "bs", "Treatment", "contr.treatment", "contr.sum"),
    *_MATHS,
    *(f"np.{name}" for name in _MATHS),
)
_SYNTAX = (
    *(ast.Expression, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.keyword, ast.List),
    *(ast.Name, ast.Constant, ast.Load, ast.operator, ast.unaryop, ast.cmpop),
)


def variables(text: str) -> tuple[list[str], list[str]]:
    """The columns that a formula uses, and those among them that it marks as categories."""
    factors = [factor for term in _parsed(text) for factor in term.factors]
    names: dict[str, None] = {}
    categorical = []
    for factor in factors:
        if factor.eval_method.value == "lookup":
            names[factor.expr] = None
        elif factor.eval_method.value == "python":
            used, marked = _inspect(factor.expr)
            names |= dict.fromkeys(used)
            categorical += marked
    if not names:
        raise InputError(f"The formula {text!r} names no covariate.")
    return list(names), categorical


def evaluate(text: str, frame: pd.DataFrame, state: dict[str, Any]) -> pd.DataFrame:
    """The formula's columns, less the intercept. Transforms keep what they learn in `state`."""
    variables(text)
    spec = ModelSpec(_parsed(f"{text} + 1"), transform_state=state, na_action="ignore")
    try:
        with np.errstate(all="ignore"):
            matrix = spec.get_model_matrix(frame, context={"sqrt": np.sqrt, "abs": np.abs})
    except (FormulaicError, ValueError, TypeError) as error:
        raise InputError(f"The formula {text!r} cannot be evaluated: {error}") from None
    state |= matrix.model_spec.transform_state
    table = pd.DataFrame(matrix.to_numpy(float), columns=list(matrix.columns)).drop(
        columns="Intercept"
    )
    return table.rename(
        columns=lambda name: re.sub(r"\bC\((\w+)\)", r"\1", name).replace("[T.", "[")
    )


def _parsed(text: str) -> Any:
    try:
        formula = Formula(text.split("~", 1)[-1])
    except (FormulaicError, SyntaxError) as error:
        raise InputError(
            f"The formula {text!r} cannot be read: {str(error).splitlines()[0]}"
        ) from None
    if not all(hasattr(term, "factors") for term in formula):
        raise InputError(f"The formula {text!r} must have one part, such as '~ age + sex'.")
    return formula


def _inspect(code: str) -> tuple[list[str], list[str]]:
    quoted = re.findall(r"`([^`]*)`", code)
    aliases = {f"quoted{at}_": name for at, name in enumerate(quoted)}
    plain = re.sub(r"`([^`]*)`", lambda match: f"quoted{quoted.index(match[1])}_", code)
    used, marked = list[str](), list[str]()

    def visit(node: ast.AST) -> None:
        children = list(ast.iter_child_nodes(node))
        is_call = isinstance(node, ast.Call)
        if not isinstance(node, _SYNTAX) or (
            is_call and ast.unparse(children[0]) not in _FUNCTIONS
        ):
            raise InputError(
                f"A formula takes columns, arithmetic and {listing(_FUNCTIONS, 15)}, not {code}."
            )
        if isinstance(node, ast.Name):
            used.append(aliases.get(node.id, node.id))
        if is_call and ast.unparse(children[0]) == "C":
            marked.extend(aliases.get(x.id, x.id) for x in children[1:2] if isinstance(x, ast.Name))
        for child in children[is_call:]:
            visit(child)

    visit(ast.parse(plain, mode="eval"))
    return used, marked
