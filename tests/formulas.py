"""A table of every kind of column, shared by the tests of formulas."""

import formulaic
import numpy as np
import pandas as pd
import pytest

from diffstat.formula.design import build_design

N = 24


def make_data():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "a": rng.normal(size=N),
            "u": rng.normal(size=N),
            "v": rng.normal(size=N),
            "y": np.tile([0, 1], N // 2),
            "b": rng.uniform(1, 2, size=N),
            "site": np.tile(["north", "south", "east"], N // 3),
            "age": rng.integers(20, 80, size=N),
            "stage": pd.Categorical(np.repeat(["lo", "hi"], N // 2), ["lo", "hi"]),
            "dose": np.repeat([1, 2, 5], N // 3),
            "flag": rng.random(N) < 0.5,
        },
        index=range(100, 100 + N),
    )


def from_formulaic(terms, data):
    matrix = formulaic.model_matrix(f"y ~ {terms}", data, context={}).rhs
    return pd.DataFrame(matrix).drop(columns="Intercept").astype(float)


def assert_refused(formula, data, *parts, **options):
    with pytest.raises(ValueError, match=r"\A[^\n\x1b\0]+\Z") as caught:
        build_design(formula, data, **options)
    for part in parts:
        assert part in str(caught.value)
