"""Check and evaluate the expressions that a formula from a stranger may hold.

They are interpreted from their syntax tree, and never reach `eval`. formulaic's own
evaluator would not do even after a check, as it pastes text from them into new code.
"""

import ast
import operator
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from diffstat.formula._formulaic import BUILT_INS, with_state

_LEARNING = ["center", "scale", "standardize", "poly", "bs"]
_NUMPY = ["log", "log2", "log10", "log1p", "sqrt", "exp", "expm1", "abs", "arcsinh"]
_NUMPY += ["sin", "cos", "minimum", "maximum", "where"]
_CONTRASTS = ["Treatment", "Sum", "Helmert", "Diff", "Poly"]
_OF_FORMULAIC = ["C", "I", *_LEARNING, *_CONTRASTS]

FUNCTIONS: dict[str, Any] = {
    **{name: BUILT_INS[name] for name in _OF_FORMULAIC},
    **{prefix + name: getattr(np, name) for name in _NUMPY for prefix in ("", "np.")},
}
_VALUES = {"np.pi": np.pi, "np.e": np.e, **{n: BUILT_INS[n] for n in _CONTRASTS}}
_OPERATORS: dict[type[ast.AST], Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def is_listed(node: ast.AST, columns: Collection[str]) -> bool:
    """Tell whether an expression is made only of `columns` and the listed parts."""
    match node:
        case ast.Constant(value=value):
            return isinstance(value, int | float | str | None)
        case ast.Name() | ast.Attribute():
            return (name := ast.unparse(node)) in columns or name in _VALUES
        case ast.List(elts=parts) | ast.Tuple(elts=parts):
            known = True
        case ast.UnaryOp(op=op, operand=operand):
            known, parts = type(op) in _OPERATORS, [operand]
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            known, parts = type(op) in _OPERATORS, [left, right]
        case ast.Call(func=function, args=args, keywords=keywords):
            public = all(k.arg and not k.arg.startswith("_") for k in keywords)
            known = public and ast.unparse(function) in FUNCTIONS
            parts = [*args, *(k.value for k in keywords)]
        case _:
            return False
    return known and all(is_listed(part, columns) for part in parts)


def require_listed(node: ast.AST, columns: Collection[str], text: str) -> None:
    """Refuse the term `text` unless its expression `is_listed`."""
    if not is_listed(node, columns):
        raise ValueError(
            f"The term {text!r} is not allowed here. A formula on the command line or "
            "in a saved file can use columns, constants, arithmetic, comparisons and "
            f"only these transforms: {', '.join(['Q', *_OF_FORMULAIC])}; and, with or "
            f"without 'np.', {', '.join(_NUMPY)}."
        )


def learning_calls(tree: ast.AST) -> list[ast.Call]:
    """Return the calls that learn from the data, in the order they are written."""
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    learning = [call for call in calls if ast.unparse(call.func) in _LEARNING]
    return sorted(learning, key=lambda call: (call.lineno, call.col_offset))


def interpret(
    code: str,
    columns: Mapping[str, Any],
    states: dict[Any, Any],
    overrides: Mapping[str, Any],
) -> Any:
    """Check and evaluate `code`; `states[k]` is what its kth learning call keeps."""
    tree = ast.parse(code, mode="eval").body
    require_listed(tree, columns, code)
    names = {**_VALUES, **FUNCTIONS, **overrides, **columns}
    kept = {c: states.setdefault(k, {}) for k, c in enumerate(learning_calls(tree))}

    def value(node: ast.AST) -> Any:
        match node:
            case ast.Constant():
                return node.value
            case ast.List(elts=parts):
                return [value(part) for part in parts]
            case ast.Tuple(elts=parts):
                return tuple(value(part) for part in parts)
            case ast.UnaryOp(op=op, operand=operand):
                return _OPERATORS[type(op)](value(operand))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return _OPERATORS[type(op)](value(left), value(right))
            case ast.Call(func=function, args=args, keywords=keywords):
                options = {str(k.arg): value(k.value) for k in keywords}
                call = value(function)
                if node in kept:
                    call = with_state(call, kept[node])
                return call(*map(value, args), **options)
        return names[ast.unparse(node)]

    return value(tree)
