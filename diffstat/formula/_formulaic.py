"""Parse formulas and encode terms. Only this module knows formulaic's internals."""

from __future__ import annotations

import ast
import builtins
import importlib
import re
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby, pairwise, product
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from formulaic import ModelSpec, SimpleFormula
from formulaic.errors import DataMismatchWarning
from formulaic.materializers import FactorValues, NAAction, PandasMaterializer
from formulaic.materializers.types import EvaluatedFactor
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode, Factor, Term, Token
from formulaic.transforms import TRANSFORMS
from formulaic.utils.code import sanitize_variable_names
from formulaic.utils.stateful_transforms import stateful_eval
from numpy.typing import NDArray

from . import _expressions
from ._table import NUMBER_KINDS, Kind, Table, quote, require_categories

# formulaic identifies a factor by its text, so a column named `1` would be the
# intercept. Columns carry this prefix for as long as formulaic sees them.
_COLUMN = "\0"
_PARSER = DefaultFormulaParser()
_QUOTED = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'""")
_WORD = re.compile(r"[\w.]+")
_LEVEL_ATTRIBUTES = {"str", "isin", "map", "replace"}

Node: TypeAlias = ASTNode[Any] | Token
Rows = NDArray[np.intp]
Coded = tuple[str, bool]  # A factor's key, and whether it is coded at reduced rank.


@contextmanager
def _as_value_error(action: str) -> Iterator[None]:
    """Report any failure in formulaic, or in the user's code, on one plain line."""
    try:
        with np.errstate(all="ignore"):  # The results are checked instead.
            yield
    except Exception as error:
        # After a blank line formulaic repeats the formula, in colour.
        reason = " ".join(str(error).split("\n\n")[0].replace(_COLUMN, "").split())
        if isinstance(error, SyntaxError):
            reason = "invalid syntax. Inside a function, Q('name') gives any column."
        raise ValueError(f"Cannot {action}: {reason or repr(error)}") from error


@dataclass
class Source:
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
    def of_column(cls, name: str) -> Source:
        return cls(name, inputs={name: (name, False)})

    @property
    def columns(self) -> list[str]:
        return [name for name, _ in self.inputs.values()]

    @property
    def subject(self) -> str:
        return f"Column {self.text!r}" if self.code is None else f"Term {self.text}"

    def complete_rows(self, table: Table) -> Rows:
        present = [table.column(name).notna().to_numpy() for name in self.columns]
        return np.flatnonzero(np.all(present, axis=0))

    def evaluate(self, table: Table, rows: Rows, **overrides: Any) -> Any:
        """Return the values at `rows`. The first call fixes all state."""
        inputs = {}
        for key, (name, keep_text) in self.inputs.items():
            if key not in self.kinds:
                plain = keep_text and table.column(name).dtype != "category"
                self.kinds[key] = "other" if plain else table.kind(name)
            inputs[key] = table.read(name, self.kinds[key], rows)
        if self.code is None:
            return inputs[self.text]
        with _as_value_error(f"evaluate {self.text}"):
            if self.is_listed:
                values = _expressions.interpret(
                    self.code, inputs, self.state, overrides
                )
            else:
                names = {**self._namespace(overrides), **inputs}
                values = stateful_eval(self.code, names, None, self.state, None)
            is_flat = not isinstance(values, dict) and np.ndim(values) == 1
            if is_flat and not isinstance(values, FactorValues):
                values = pd.Series(values).infer_objects()
            for column in values.values() if isinstance(values, dict) else [values]:
                if np.shape(column)[:1] != rows.shape:
                    raise ValueError("it does not give one value for each row.")
        return values

    def _namespace(self, overrides: Mapping[str, Any]) -> dict[str, Any]:
        modules = {k: importlib.import_module(v) for k, v in self.modules.items()}
        functions = {**_expressions.FUNCTIONS, **TRANSFORMS, **overrides}
        return {**functions, **modules, **self.constants}

    def require_defined(self, undefined: Any, table: Table, rows: Rows) -> None:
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


class _SourceBuilder(ast.NodeTransformer):
    """Swap the columns in an expression for placeholders, one for each mention.

    A column named `C` or `np` then cannot hide the function of that name.
    """

    def __init__(self, text: str, table: Table, context: Mapping[str, Any]) -> None:
        self.source = Source(text)
        self.table = table
        self.context = context
        self.quoted: dict[str, str] = {}
        with _as_value_error(f"read {text}"):
            code = sanitize_variable_names(text, {}, self.quoted, template="_quoted_{}")
            self.tree = ast.parse(code, mode="eval")
        nodes = list(ast.walk(self.tree))
        self.parents = {c: node for node in nodes for c in ast.iter_child_nodes(node)}
        self.bound = {node.arg for node in nodes if isinstance(node, ast.arg)} | {
            node.id
            for node in nodes
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }

    def build(self, restricted: bool) -> Source:
        source = self.source
        with _as_value_error(f"read {source.text}"):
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
        value = self.context.get(name, TRANSFORMS.get(name))
        is_called = self._is_called(node)
        is_library = isinstance(self.parents[node], ast.Attribute) and isinstance(
            value, ModuleType | type
        )
        if not is_called and not is_library:
            if name in self.table:
                return self._placeholder(name, node)
            if not (
                name in self.context or name in TRANSFORMS or name in dir(builtins)
            ):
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


class Part:
    """The terms on one side of `|`, and what was learnt in first encoding them."""

    def __init__(
        self,
        terms: Sequence[Term],
        sources: Mapping[str, Source],
        runs: Mapping[str, list[str]],
    ) -> None:
        keys = [[f.expr for f in term.factors] for term in terms]
        # formulaic codes the levels in x:g according to whether it also sees x.
        interacting = {key for term in keys if len(term) > 1 for key in term}
        self._layout: list[list[str] | None] = []  # Columns to copy, or None.
        self.sources: dict[str, Source] = {}
        self.columns: list[str] = []  # Of the data.
        self.names: list[str] = []  # Of the design, once it has been encoded.
        encoded_terms = [Term([Factor("1", eval_method="literal")])]
        for term, (first, *_) in zip(terms, keys, strict=True):
            if first in runs and first not in interacting:
                self._layout.append(runs[first])
                self.columns += runs[first]
                continue
            self._layout.append(None)
            encoded_terms.append(term)
            for key in _keys([term]):
                source = sources.get(key) or Source.of_column(key[1:])
                self.sources[key] = source
                self.columns += source.columns
        self._spec = ModelSpec(
            SimpleFormula(encoded_terms), na_action=NAAction.IGNORE, output="numpy"
        )
        self._factor_columns: dict[Coded, list[str]] = {}

    def encode(self, table: Table) -> pd.DataFrame:
        """Return the columns of the terms. The first call fixes levels and state."""
        names = [name for run in self._layout if run for name in run]
        if not self.sources:
            matrix = table.numbers(names)
        else:
            materializer = _Materializer(table, self.sources, self._factor_columns)
            encoded, self._spec = materializer.run(self._spec)
            # Both the first term and the first column are the intercept.
            structures = iter((self._spec.structure or [])[1:])
            copied: list[str | None] = []
            names = []
            for run in self._layout:
                block = run or [
                    n.replace(_COLUMN, "") for n in next(structures).columns
                ]
                names += block
                copied += run or [None] * len(block)
            matrix = table.numbers(copied)
            matrix[:, [name is None for name in copied]] = encoded[:, 1:]
        self.names = names
        return pd.DataFrame(matrix, table.data.index, names, copy=False)

    def codings(self) -> dict[Coded, tuple[Source, int, Any, Any]]:
        """Return each factor's source and width, and any levels with their codes."""
        found = {}
        for (key, reduced), names in self._factor_columns.items():
            state = self._spec.encoder_state.get(key, (None, {}))[1]
            levels, codes = state.get("categories"), None
            if levels is not None:
                codes = np.empty((len(levels), 0))
                if names:
                    contrasts = state["contrasts"].contrasts
                    codes = np.asarray(contrasts.get_coding_matrix(levels, reduced))
            found[key, reduced] = (self.sources[key], len(names), levels, codes)
        return found

    def products(self) -> Iterator[tuple[int, float, list[tuple[Coded, int]]]]:
        """Yield each coded column's position, multiplier and columns of factors."""
        positions = {name: j for j, name in enumerate(self.names)}
        for structure in (self._spec.structure or [])[1:]:
            for term in structure.scoped_terms:
                keys = [(f.factor.expr, f.reduced) for f in term.factors]
                for chosen in product(
                    *(enumerate(self._factor_columns[k]) for k in keys)
                ):
                    columns, names = zip(*chosen, strict=True)
                    position = positions[":".join(names).replace(_COLUMN, "")]
                    yield position, term.scale, list(zip(keys, columns, strict=True))


class _Materializer(PandasMaterializer):  # type: ignore[misc]
    """Encode each factor on the rows where it is known, and put NaN in the rest.

    Left alone, formulaic codes a missing level as the reference level, and lets one
    NaN spread through a centred column.
    """

    INTERFACE_EXPLICIT_OVERRIDES = False

    def __init__(
        self,
        table: Table,
        sources: Mapping[str, Source],
        factor_columns: dict[Coded, list[str]],
    ) -> None:
        self.table = table
        self.sources = sources
        self.factor_columns = factor_columns
        self.rows = {
            key: source.complete_rows(table) for key, source in sources.items()
        }

    def run(self, spec: ModelSpec) -> tuple[NDArray[np.float64], ModelSpec]:
        values = {key: self._evaluate_source(key, spec) for key in self.sources}
        super().__init__(pd.DataFrame(index=range(len(self.table))), values)
        matrix: Any = self.get_model_matrix(spec)
        return np.asarray(matrix.__wrapped__), matrix.model_spec

    def _evaluate_source(self, key: str, spec: ModelSpec) -> Any:
        source, rows = self.sources[key], self.rows[key]
        is_fitted = spec.structure is not None
        if not len(rows):
            if is_fitted:
                return np.empty(0)
            raise ValueError(f"{source.subject} is missing in every row.")
        values = source.evaluate(self.table, rows)
        is_marked = isinstance(values, FactorValues) and self._is_marked(values)
        if not is_marked and (
            not isinstance(values, pd.Series) or values.dtype.kind in NUMBER_KINDS
        ):
            return values
        with _as_value_error(f"encode {source.text!r}"):
            levels = pd.Series(getattr(values, "__wrapped__", values))
            n_levels = levels.nunique()
        source.require_defined(levels.isna().to_numpy(), self.table, rows)
        if not is_fitted:
            if not is_marked:
                require_categories(source.subject, levels)
            _refuse_identifier(source, n_levels, len(rows), is_marked)
            if isinstance(levels.dtype, pd.CategoricalDtype):
                # Levels that no row has would give empty or collinear columns.
                used = levels.cat.remove_unused_categories().cat.categories.tolist()
                spec.encoder_state[key] = (
                    Factor.Kind.CATEGORICAL,
                    {"categories": used},
                )
        if is_marked:
            return values
        return FactorValues(values, kind="categorical", spans_intercept=True)

    @staticmethod
    def _is_marked(values: FactorValues[Any]) -> bool:
        """Tell whether the user asked for categories, as with C()."""
        return values.__formulaic_metadata__.kind is Factor.Kind.CATEGORICAL

    def _encode_evaled_factor(
        self,
        factor: EvaluatedFactor,
        spec: ModelSpec,
        drop_rows: Sequence[int],
        reduced_rank: bool = False,
    ) -> dict[str, Any]:
        source, rows = self.sources[factor.expr], self.rows[factor.expr]
        if not len(rows):
            names = self.factor_columns[factor.expr, reduced_rank]
            return {name: np.full(len(self.table), np.nan) for name in names}
        with (
            _as_value_error(f"encode {source.text!r}"),
            warnings.catch_warnings(record=True) as caught,
        ):
            warnings.simplefilter("always")
            columns = super()._encode_evaled_factor(
                factor, spec, drop_rows, reduced_rank
            )
        if any(warning.category is DataMismatchWarning for warning in caught):
            known = pd.CategoricalDtype(
                spec.encoder_state[factor.expr][1]["categories"]
            )
            levels = pd.Series(factor.values.__wrapped__)
            self.table.require_levels(source.subject, levels, rows, known)
        self.factor_columns[factor.expr, reduced_rank] = list(columns)
        padded = {}
        for name, column in columns.items():
            numbers = np.asarray(getattr(column, "__wrapped__", column))
            if numbers.dtype.kind not in NUMBER_KINDS:
                raise ValueError(f"{source.subject} does not give real numbers.")
            source.require_defined(~np.isfinite(numbers), self.table, rows)
            padded[name] = np.full(len(self.table), np.nan)
            padded[name][rows] = numbers
        return padded


def _refuse_identifier(
    source: Source, n_levels: int, n_rows: int, is_marked: bool
) -> None:
    one_per_row = n_levels > 2 and n_levels >= 0.8 * n_rows
    # Subjects measured twice; C(subject) says that these dummies are wanted.
    one_per_pair = n_levels > 10 and 2 * n_levels >= n_rows and not is_marked
    if one_per_row or one_per_pair:
        term = quote(source.text) if source.code is None else source.text
        raise ValueError(
            f"{source.subject} has {n_levels} different values in {n_rows} rows, so it "
            f"looks like an identifier. Leave it out of the formula ('. - {term}'), "
            "or make it the index of the data."
        )


class Side:
    """The left side, the variables or the covariates, with `.` not yet expanded."""

    def __init__(self, node: Node, sources: Mapping[str, Source]) -> None:
        self._node = node
        self._sources = sources
        dots = list(_find_dots(node))
        self.has_dot = bool(dots)
        self._dot_is_multiplied = any(dots)

    def named_columns(self) -> list[str]:
        """Return the columns that are written out and not subtracted."""
        terms = self._terms([2 * _COLUMN])  # A stand-in keeps the age of `.:age`.
        keys = [key for key in _keys(terms) if key in self._sources]
        return [name for key in keys for name in self._sources[key].columns]

    def as_part(self, table: Table, available: Sequence[str]) -> Part:
        """Return the terms, with `.` standing for the `available` columns."""
        available = available if self.has_dot else []
        written = {s.text for s in self._sources.values() if s.code is None}
        numeric = table.numeric([*available, *written])
        runs = {_COLUMN + name: [name] for name in written & numeric}
        # Adding and subtracting cannot separate neighbouring numeric columns that
        # the formula never names, so formulaic need see only the first of each run.
        alike = set() if self._dot_is_multiplied else numeric - written
        dot = []
        for is_run, group in groupby(available, alike.__contains__):
            for run in [list(group)] if is_run else [[name] for name in group]:
                dot.append(_COLUMN + run[0])
                if run[0] in numeric:
                    runs[dot[-1]] = run
        return Part(self._terms(dot), self._sources, runs)

    def as_labels(self, table: Table) -> pd.Series[Any]:
        """Return the values of the one column or expression, without coding them."""
        source = None
        if isinstance(self._node, Token):
            source = self._sources.get(self._node.token)
        if source is None:
            raise ValueError(
                "The left side of the formula must be one column, or one expression "
                "such as I(age > 50). Put a name that is a number in back-quotes."
            )
        if source.code is None:
            return table.column(source.text).copy()
        rows = source.complete_rows(table)
        labels = source.evaluate(table, rows, C=_ordered_labels)
        if not isinstance(labels, pd.Series):
            raise ValueError(f"The left side, {source.text}, must give one column.")
        undefined = labels.isna() | labels.isin([np.inf, -np.inf])
        source.require_defined(undefined.to_numpy(), table, rows)
        if len(rows) < len(table) and labels.dtype.kind in "biu":
            labels = labels.convert_dtypes()  # So that True and 1 survive the gaps.
        padded: pd.Series[Any] = labels.set_axis(rows).reindex(range(len(table)))
        return padded.set_axis(table.data.index).rename(source.text)

    def _terms(self, dot: list[str]) -> list[Term]:
        context = {
            "__formulaic_variables_available__": dot,
            "__formulaic_variables_used_lhs__": [],
        }
        with _as_value_error("read the formula"):
            terms = _PARSER.get_terms_from_ast(self._node, context=context).root
        return sorted((t for t in terms if t.degree), key=lambda term: term.degree)


def parse(
    formula: str, table: Table, context: Mapping[str, Any], restricted: bool = False
) -> tuple[Side, Side, Side | None]:
    """Split a formula into label, variables and covariates, and check its names.

    Nothing is evaluated. If `restricted`, only the listed transforms are accepted.
    """
    _refuse_unquoted_names(formula, table)
    with _as_value_error(f"read the formula {formula!r}"):
        tokens = list(_PARSER.get_tokens(formula))
    for token in tokens:
        if token.token == "." and formula[token.source_start] == "`":
            token.kind = Token.Kind.NAME  # formulaic overlooks the back-quotes.
    operators = "".join(t.token for t in tokens if t.kind is Token.Kind.OPERATOR)
    if operators.count("~") != 1:
        raise ValueError(
            f"The formula {formula!r} needs one '~' after the label, as in 'group ~ .'."
        )
    if operators.count("|") > 1:
        raise ValueError(
            f"The formula {formula!r} has more than one '|'. Join covariates with '+', "
            "as in 'group ~ . | age + sex'."
        )
    _refuse_stray_literals(tokens, table)
    with _as_value_error(f"read the formula {formula!r}"):
        tree: Any = _PARSER.get_ast_from_tokens(tokens, context={})
    if _symbol(tree) != "~" or len(tree.args) != 2:
        raise ValueError(
            f"The formula {formula!r} needs a label before the '~', as in 'group ~ .'."
        )

    sources = {}
    for token in tokens:
        if token.kind is Token.Kind.NAME:
            table.require(token.token)
            sources[_COLUMN + token.token] = Source.of_column(token.token)
            token.token = _COLUMN + token.token
        elif token.kind is Token.Kind.PYTHON:
            builder = _SourceBuilder(token.token, table, context)
            sources[token.token] = builder.build(restricted)
            token.kind = Token.Kind.NAME  # We evaluate it; formulaic looks it up.

    left, right = tree.args
    if _symbol(left) == "|":
        raise ValueError("Covariates go at the end, as in 'group ~ . | age'.")
    if _symbol(right) != "|":
        return Side(left, sources), Side(right, sources), None
    variables, covariates = right.args
    return Side(left, sources), Side(variables, sources), Side(covariates, sources)


def _refuse_unquoted_names(formula: str, table: Table) -> None:
    """Refuse a name such as NKX2-1, which would be read as NKX2 and no intercept."""
    unquoted = _QUOTED.sub("``", formula)
    found = [name for name in table.names if name in unquoted]
    for name in sorted(found, key=len, reverse=True):
        if _WORD.fullmatch(name) or name != name.strip() or not re.search(r"\w", name):
            continue
        if re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", unquoted):
            if any(word in table for word in _WORD.findall(name)):
                raise ValueError(
                    f"{name!r} is ambiguous in the formula. Write {quote(name)} for "
                    "that column, or change the spacing to mean its parts."
                )
            raise ValueError(
                f"Write the column {name!r} in back-quotes: {quote(name)}."
            )


def _refuse_stray_literals(tokens: Sequence[Token], table: Table) -> None:
    """Refuse `- 7` and `- "id"`, which formulaic would ignore."""
    for before, token in pairwise([Token("+"), *tokens]):
        if token.kind is not Token.Kind.VALUE or token.token == "1":
            continue
        name = token.token.strip("'\"")
        if name in table and before.token not in ("**", "^"):
            raise ValueError(f"Write the column {name!r} in back-quotes: `{name}`.")
        if name != token.token or before.token == "-":
            table.require(name)


def _symbol(node: Node | None) -> str | None:
    return node.operator.symbol if isinstance(node, ASTNode) else None


def _find_dots(root: Node) -> Iterator[bool]:
    """Yield, for each `.`, whether it is inside an operator other than + and -."""
    pending = [(root, False)]  # No recursion: a long sum is a deep tree.
    while pending:
        node, is_multiplied = pending.pop()
        if _symbol(node) == ".":
            yield is_multiplied
        elif isinstance(node, ASTNode):
            is_multiplied = is_multiplied or _symbol(node) not in ("+", "-")
            pending += [(child, is_multiplied) for child in node.args]


def _keys(terms: Iterable[Term]) -> list[str]:
    return [
        factor.expr
        for term in terms
        for factor in term.factors
        if factor.eval_method is not Factor.EvalMethod.LITERAL
    ]


def _ordered_labels(
    values: Any, contrasts: Any = None, *, levels: Sequence[Any] | None = None
) -> Any:
    """Stand in for C() on the left side, where labels are ordered but not coded."""
    if contrasts is not None:
        raise ValueError("labels take no contrasts; choose the level with reference=.")
    if levels is None:
        return values
    return pd.Categorical(values).set_categories(pd.Index(levels))
