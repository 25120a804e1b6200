"""All that diffstat takes from formulaic, much of which is not in its public interface.

No other module imports it, and what this one gives is plain values.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from formulaic import FactorValues, ModelSpec
from formulaic.errors import DataMismatchWarning
from formulaic.materializers import NAAction, PandasMaterializer
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode, Factor, Operator, OrderedSet, Term, Token
from formulaic.transforms import TRANSFORMS
from formulaic.utils.code import sanitize_variable_names
from formulaic.utils.stateful_transforms import stateful_eval

from diffstat._typing import Array

# formulaic identifies a factor by its text, so a column named `1` would be the
# intercept. A factor's key is its expression, or this prefix and its column's name.
COLUMN = "\0"
BUILT_INS: Mapping[str, Any] = TRANSFORMS  # what any formula can name

Coded = tuple[str, bool]  # A factor's key, and whether it is coded at reduced rank.

_PARSER = DefaultFormulaParser()


class Word(NamedTuple):
    kind: str  # "name", "python", "value", "operator" or "context"
    text: str


class Tokens:
    """A formula, split into `words`."""

    def __init__(self, formula: str) -> None:
        self._tokens: list[Any] = list(_PARSER.get_tokens(formula))
        for token in self._tokens:
            if token.token == "." and formula[token.source_start] == "`":
                token.kind = Token.Kind.NAME  # formulaic overlooks the back-quotes.
        self.words = [Word(token.kind.value, token.token) for token in self._tokens]

    def tree(self) -> Tree:
        """Parse the words, of which the names and expressions become keys."""
        root = _PARSER.get_ast_from_tokens(self._tokens, context={})
        for token in self._tokens:
            if token.kind is Token.Kind.NAME:
                token.token = COLUMN + token.token
            elif token.kind is Token.Kind.PYTHON:
                token.kind = Token.Kind.NAME  # We evaluate it; formulaic looks it up.
        _flatten_sums(root)
        return Tree(root)


class Tree:
    """An operator's `symbol` and its operands, or else one factor's `key`."""

    def __init__(self, node: Any) -> None:
        self._node = node
        self.symbol = _symbol(node)
        self.key: str | None = node.token if isinstance(node, Token) else None

    @classmethod
    def of_dot(cls) -> Tree:
        return cls(_PARSER.get_ast(".", context={}))

    @property
    def operands(self) -> list[Tree]:
        return list(map(Tree, self._node.args)) if self.symbol else []

    def terms(self, dot: list[str]) -> list[Term]:
        """Expand the operators, with `.` as these keys; lowest order first."""
        context = {
            "__formulaic_variables_available__": dot,
            "__formulaic_variables_used_lhs__": [],
        }
        terms = _PARSER.get_terms_from_ast(self._node, context=context).root
        return sorted((t for t in terms if t.degree), key=lambda term: term.degree)


def keys_of(term: Term, constants: bool = False) -> list[str]:
    """Return the keys of a term's factors, and with `constants` the 2 of `2:a` too."""
    literal = Factor.EvalMethod.LITERAL
    return [f.expr for f in term.factors if constants or f.eval_method is not literal]


def _symbol(node: Any) -> str | None:
    return node.operator.symbol if isinstance(node, ASTNode) else None


def _flatten_sums(root: Any) -> None:
    """Make each chain such as `a + b - c` one node, in place.

    formulaic would copy all the terms so far at each sign, in quadratic time.
    """
    pending = [root]
    while pending:
        node = link = pending.pop()
        if not isinstance(node, ASTNode):
            continue
        signs, operands = [], []
        while _symbol(link) in ("+", "-") and len(link.args) == 2:
            signs.append(link.operator.symbol)
            link, operand = link.args
            operands.append(operand)
        if signs:
            node.operator = _signed_sum(["+", *reversed(signs)])
            node.args = [link, *reversed(operands)]
        pending += node.args


def _signed_sum(signs: Sequence[str]) -> Operator:
    def to_terms(*operands: OrderedSet[Term]) -> OrderedSet[Term]:
        total: dict[Term, None] = {}
        for sign, terms in zip(signs, operands, strict=True):
            for term in terms:
                if sign == "+":
                    total.setdefault(term)
                else:
                    total.pop(term, None)
        return OrderedSet(total)

    return Operator("+", arity=len(signs), precedence=100, to_terms=to_terms)


def unquoted(expression: str) -> tuple[str, dict[str, str]]:
    """Swap back-quoted names for identifiers, and say which name each stands for."""
    names: dict[str, str] = {}
    return sanitize_variable_names(expression, {}, names, template="_quoted_{}"), names


def run_as_python(code: str, names: Mapping[str, Any], states: dict[Any, Any]) -> Any:
    """Evaluate code whose transforms keep what they learn in `states`."""
    return stateful_eval(code, names, None, states, None)


def with_state(transform: Any, state: dict[str, Any]) -> Callable[..., Any]:
    """Make a transform such as `scale` learn into `state`, or use what it holds."""
    return partial(transform, _state=state)


def plain_state(state: dict[Any, Any]) -> dict[str, Any] | None:
    """Return what a listed transform learnt as floats; None if it has no such form.

    The keys are those of the records in `recipe`, and `with_state` takes them back.
    """

    def numbers(key: str) -> Array | None:
        value = state.get(key)
        if isinstance(value, dict):
            value = [value[k] for k in range(len(value))]
        return None if value is None else np.atleast_1d(value).astype(float)

    if not all(isinstance(key, str) for key in state):
        return None  # A transform of a spline basis has a state for each column.
    if "knots" in state:
        bounds = {key: state[key] for key in ("lower_bound", "upper_bound")}
        return bounds | {"knots": numbers("knots")}
    keys = ("center", "scale") if "center" in state else ("alpha", "norms2")
    return {key: numbers(key) for key in keys}


def is_wrapped(values: Any) -> bool:
    """Tell whether a transform has said how to code its result."""
    return isinstance(values, FactorValues)


def is_marked(values: Any) -> bool:
    """Tell whether the user asked for categories, as with C()."""
    kind = is_wrapped(values) and values.__formulaic_metadata__.kind
    return kind is Factor.Kind.CATEGORICAL


def marked(values: pd.Series[Any]) -> Any:
    """Ask for categories."""
    return FactorValues(values, kind="categorical", spans_intercept=True)


def unwrapped(values: Any) -> Any:
    return getattr(values, "__wrapped__", values)


class Contrasts:
    """formulaic's choice of columns for evaluated factors, given by their keys."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._spec = ModelSpec([], na_action=NAAction.IGNORE, output="numpy")
        self._materializer = PandasMaterializer(pd.DataFrame(), values)

    def fix_levels(self, key: str, levels: list[Any]) -> None:
        state = Factor.Kind.CATEGORICAL, {"categories": levels}
        self._spec.encoder_state[key] = state

    def products(
        self, terms: Sequence[Term]
    ) -> Iterator[list[tuple[float, list[Coded]]]]:
        """Yield each term's multipliers and factors, at full rank with an intercept."""
        terms = [Term([Factor("1", eval_method="literal")]), *terms]
        for term in terms:
            for factor in term.factors:
                self._evaluated(factor)
        _, *scoped = self._materializer._get_scoped_terms(terms)
        for _, found in scoped:
            yield [
                (part.scale, [(f.factor.expr, f.reduced) for f in part.factors])
                for part in found
            ]

    def columns(
        self, key: str, reduced: bool, unknown: Literal["ignore", "error"] = "ignore"
    ) -> dict[str, Any]:
        """Return a factor's columns by name; `unknown` says what a new level does."""
        factor = self._evaluated(Factor(key, eval_method="lookup"))
        with warnings.catch_warnings(action="ignore"):
            warnings.simplefilter(unknown, DataMismatchWarning)
            found = self._materializer._encode_evaled_factor(
                factor, self._spec, [], reduced
            )
        return {
            name.replace(COLUMN, ""): np.asarray(unwrapped(column))
            for name, column in found.items()
        }

    def levels(self, key: str) -> list[Any] | None:
        """Return the levels that `columns` found, if the factor keeps any."""
        return self._state(key).get("categories")

    def coding(self, key: str, reduced: bool) -> Array:
        """Return the values of those columns, in a row for each level."""
        state = self._state(key)
        matrix = state["contrasts"].contrasts.get_coding_matrix(
            state["categories"], reduced
        )
        return np.asarray(matrix)

    def repeater(self, key: str, reduced: bool) -> Repeater:
        return Repeater(key, reduced, self._spec.encoder_state.get(key))

    def _state(self, key: str) -> dict[str, Any]:
        return self._spec.encoder_state.get(key, (None, {}))[1]

    def _evaluated(self, factor: Factor) -> Any:
        return self._materializer._evaluate_factor(factor, self._spec, set())


@dataclass(frozen=True)
class Repeater:
    """Gives a factor's columns again where only formulaic can, as for hashed()."""

    key: str
    reduced: bool
    state: Any

    def __call__(self, values: Any) -> list[Array]:
        contrasts = Contrasts({self.key: values})
        if self.state:
            contrasts._spec.encoder_state[self.key] = self.state
        return list(contrasts.columns(self.key, self.reduced, "error").values())
