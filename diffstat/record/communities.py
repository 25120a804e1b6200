"""A user's communities of variables, such as a questionnaire's subscales."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from diffstat._typing import Indices
from diffstat._words import listing
from diffstat.inputs.coder import RowCoder
from diffstat.record.layout import Layout


class Communities(NamedTuple):
    """Each variable's position among the names."""

    codes: Indices
    names: list[Hashable]


class Labelled(Protocol):
    """A model, or the record of its fit."""

    @property
    def layout(self) -> Layout: ...
    @property
    def coder(self) -> RowCoder | None: ...


def by_name(owner: Labelled, values: Any, what: str) -> dict[Hashable, Any]:
    """From values in order: of all the variables given, or of those analysed."""
    values, variables = list(values), owner.layout.variables
    columns = owner.coder.columns if owner.coder else variables
    if len(values) not in (len(variables), len(columns)):
        raise ValueError(
            f"{what} has {len(values)} entries for {len(columns)} variables"
        )
    names = columns if len(values) == len(columns) else variables
    return dict(zip(names, values, strict=True))


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def communities_of(owner: Labelled, given: Any) -> Communities:
    """From each variable's community, by name or in order; or from their members."""
    variables = owner.layout.variables
    if not _is_list(given) or isinstance(given, pd.DataFrame):
        raise ValueError(
            "communities must give each variable's community, or each community's "
            f"variables, as a mapping, a Series or a list; not a {type(given).__name__}"
        )
    if not isinstance(given, Mapping | pd.Series):
        given = by_name(owner, given, "communities")
    belongs: dict[str, Hashable] = {}
    listed = any(_is_list(value) for _, value in given.items())
    for key, value in given.items():
        members = value if _is_list(value) else [value]
        for variable, name in [(v, key) for v in members] if listed else [(key, value)]:
            if (
                not pd.isna([name]).all()
                and belongs.setdefault(str(variable), name) != name
            ):
                raise ValueError(
                    f"{variable!r} is in two communities, {belongs[str(variable)]!r} "
                    f"and {name!r}"
                )
    if absent := [repr(v) for v in variables if str(v) not in belongs]:
        raise ValueError(f"communities gives none for {listing(absent)}")
    used = {belongs[str(variable)] for variable in variables}
    names = [name for name in dict.fromkeys(belongs.values()) if name in used]
    codes = [names.index(belongs[str(variable)]) for variable in variables]
    return Communities(np.array(codes, np.intp), names)
