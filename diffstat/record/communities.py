"""A user's communities of variables, such as a questionnaire's subscales."""

import os
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from diffstat._typing import Indices
from diffstat._words import listing
from diffstat.record.fit import Fit


class Communities(NamedTuple):
    """Each variable's position among the names."""

    codes: Indices
    names: list[Hashable]


def communities_of(fit: Fit, given: Any) -> Communities:
    """From each variable's community, by name or in order; or from their members."""
    variables = fit.layout.variables
    if isinstance(given, str | os.PathLike) or not isinstance(given, Iterable):
        raise ValueError(
            "communities must give each variable's community, or each community's "
            f"variables, not {given!r}"
        )
    if not isinstance(given, Mapping | pd.Series):
        given, columns = list(given), fit.coder.columns if fit.coder else variables
        if len(given) not in (len(variables), len(columns)):
            raise ValueError(
                f"communities has {len(given)} entries for {len(columns)} variables"
            )
        owners = columns if len(given) == len(columns) else variables
        given = dict(zip(owners, given, strict=True))
    belongs: dict[str, Hashable] = {}
    for key, value in given.items():
        listed = isinstance(value, Iterable) and not isinstance(value, str)
        for variable, name in [(v, key) for v in value] if listed else [(key, value)]:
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
