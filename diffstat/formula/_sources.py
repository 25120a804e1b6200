"""Where a factor's values come from: a column, or an expression of columns."""

import ast
import builtins
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from diffstat._typing import Indices
from diffstat.formula import _expressions, _formulaic
from diffstat.formula._formulaic import BUILT_INS, COLUMN
from diffstat.formula._table import DataView, Kind, quote

_LEVEL_ATTRIBUTES = {"str", "isin", "map", "replace"}

Evaluated = tuple[Indices, Any]  # Some rows, and a factor's values there.


@contextmanager
def as_value_error(action: str) -> Iterator[None]:
    """Report any failure in formulaic, or in the user's code, on one plain line."""
    try:
        with np.errstate(all="ignore"):  # The results are checked instead.
            yield
    except Exception as error:
        # After a blank line formulaic repeats the formula, in colour.
        reason = " ".join(str(error).split("\n\n")[0].replace(COLUMN, "").split())
        if isinstance(error, SyntaxError):
            reason = "invalid syntax. Inside a function, Q('name') gives any column."
        raise ValueError(f"Cannot {action}: {reason or repr(error)}") from error


@dataclass
class FactorSource:
    """One factor of a term: a column, or a Python expression of columns."""

    text: str
    code: str | None = None
    # Placeholder in `code` -> the column, and whether text in it must stay text.
    inputs: dict[str, tuple[str, bool]] = field(default_factory=dict)
    constants: dict[str, Any] = field(default_factory=dict)
    modules: dict[str, str] = field(default_factory=dict)  # By name, to be picklable.
    kinds: dict[str, Kind] = field(default_factory=dict)
    state: dict[Any, Any] = field(default_factory=dict)
    is_listed: bool = True  # If not, `code` is run as Python.

    @classmethod
    def of_column(cls, name: str) -> FactorSource:
        return cls(name, inputs={name: (name, False)})

    @property
    def columns(self) -> list[str]:
        return [name for name, _ in self.inputs.values()]

    @property
    def subject(self) -> str:
        return f"Column {self.text!r}" if self.code is None else f"Term {self.text}"

    def complete_rows(self, table: DataView) -> Indices:
        present = [table.present(name) for name in self.columns]
        return np.flatnonzero(np.all(present, axis=0))

    def on_complete_rows(self, table: DataView) -> Evaluated:
        rows = self.complete_rows(table)
        return rows, self.evaluate(table, rows) if len(rows) else None

    def evaluate(self, table: DataView, rows: Indices, **overrides: Any) -> Any:
        """Return the values at `rows`. The first call fixes all state."""
        inputs = {}
        for key, (name, keep_text) in self.inputs.items():
            if key not in self.kinds:
                plain = keep_text and table.column(name).dtype != "category"
                self.kinds[key] = "other" if plain else table.kind(name)
            inputs[key] = table.read(name, self.kinds[key], rows)
        if self.code is None:
            return inputs[self.text]
        with as_value_error(f"evaluate {self.text}"):
            if self.is_listed:
                values = _expressions.interpret(
                    self.code, inputs, self.state, overrides
                )
            else:
                modules = {k: import_module(v) for k, v in self.modules.items()}
                functions = {**_expressions.FUNCTIONS, **BUILT_INS, **overrides}
                names = {**functions, **modules, **self.constants, **inputs}
                values = _formulaic.run_as_python(self.code, names, self.state)
            is_flat = not isinstance(values, dict) and np.ndim(values) == 1
            if is_flat and not _formulaic.is_wrapped(values):
                values = pd.Series(values).infer_objects()
            for column in values.values() if isinstance(values, dict) else [values]:
                if np.shape(column)[:1] != rows.shape:
                    raise ValueError("it does not give one value for each row.")
        return values

    def require_defined(self, undefined: Any, table: DataView, rows: Indices) -> None:
        """Refuse to let the result of log(0) pass for a missing cell."""
        if undefined.any():
            row = rows[np.argmax(undefined)]
            cells = ", ".join(
                f"{quote(name)} is {table.column(name).tolist()[row]!r}"
                for name in dict.fromkeys(self.columns)
            )
            raise ValueError(
                f"{self.subject} is undefined or infinite in {table.row(row)}, "
                f"where {cells}."
            )


class SourceBuilder(ast.NodeTransformer):
    """Swap the columns in an expression for placeholders, one for each mention.

    A column named `C` or `np` then cannot hide the function of that name.
    """

    def __init__(self, text: str, table: DataView, context: Mapping[str, Any]) -> None:
        self.source = FactorSource(text)
        self.table = table
        self.context = context
        with as_value_error(f"read {text}"):
            code, self.quoted = _formulaic.unquoted(text)
            self.tree = ast.parse(code, mode="eval")
        nodes = list(ast.walk(self.tree))
        self.parents = {c: node for node in nodes for c in ast.iter_child_nodes(node)}
        self.bound = {node.arg for node in nodes if isinstance(node, ast.arg)} | {
            node.id
            for node in nodes
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }

    def build(self, restricted: bool) -> FactorSource:
        source = self.source
        with as_value_error(f"read {source.text}"):
            source.code = ast.unparse(self.visit(self.tree))
            tree = ast.parse(source.code, mode="eval").body
        if restricted:
            _expressions.require_listed(tree, source.inputs, source.text)
        for name in source.columns:
            self.table.require(name)
        if not source.inputs:
            raise ValueError(f"{source.subject} uses no column of the data.")
        # The caller may have a `log` or an `np` of their own.
        source.is_listed = (
            _expressions.is_listed(tree, source.inputs)
            and source.modules.items() <= {"np": "numpy"}.items()
            and all(
                name in _expressions.FUNCTIONS and value is _expressions.FUNCTIONS[name]
                for name, value in source.constants.items()
            )
        )
        return source

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=name)]):
                return self._placeholder(str(name), node)
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        dotted = ast.unparse(node)  # As in log(Sepal.Length).
        if dotted in self.table and not self._is_called(node):
            return self._placeholder(dotted, node)
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        name = self.quoted.get(node.id, node.id)
        if name in self.bound:
            return node
        value = self.context.get(name, BUILT_INS.get(name))
        is_called = self._is_called(node)
        is_library = isinstance(self.parents[node], ast.Attribute) and isinstance(
            value, ModuleType | type
        )
        if not is_called and not is_library:
            if name in self.table:
                return self._placeholder(name, node)
            if not (name in self.context or name in BUILT_INS or name in dir(builtins)):
                return self._placeholder(self._as_spelt_in_data(name), node)
        if isinstance(value, ModuleType):
            self.source.modules[node.id] = value.__name__
        elif name in self.context and (callable(value) or not is_called):
            self.source.constants[node.id] = value
        return node

    def _as_spelt_in_data(self, name: str) -> str:
        # Python normalises identifiers: the micro sign, for one, becomes a mu.
        names = self.table.names
        return next(
            (n for n in names if unicodedata.normalize("NFKC", n) == name), name
        )

    def _is_called(self, node: ast.AST) -> bool:
        parent = self.parents[node]
        return isinstance(parent, ast.Call) and parent.func is node

    def _is_used_as_text(self, node: ast.AST) -> bool:
        match self.parents[node]:
            case ast.Call(func=ast.Name(id="C" | "hashed")):
                return True
            case ast.Attribute(attr=attribute):
                return attribute in _LEVEL_ATTRIBUTES
            case ast.Compare(left=left, comparators=others):
                return any(
                    isinstance(side, ast.Constant) and isinstance(side.value, str)
                    for side in [left, *others]
                )
        return False

    def _placeholder(self, name: str, node: ast.AST) -> ast.Name:
        key = f"_column_{len(self.source.inputs)}"
        self.source.inputs[key] = (name, self._is_used_as_text(node))
        return ast.Name(key, ast.Load())
