"""Long formulas and large categories cost work in proportion to their size."""

import numpy as np
import pandas as pd
import pytest
from formulaic import Formula
from formulaic.parser.types import Term

import diffstat as ds
from diffstat.formula.design import build_design


def wide(p):
    X = np.random.default_rng(0).standard_normal((6, p))
    return pd.DataFrame(X).add_prefix("x").assign(group=[0, 1] * 3)


@pytest.mark.parametrize(
    ("template", "signs"), [("{}", "+"), ("{}", "+-"), (". - ({})", "+")]
)
def test_a_long_sum_takes_linear_work(template, signs, monkeypatch):
    hashes, original = [], Term.__hash__
    monkeypatch.setattr(Term, "__hash__", lambda t: hashes.append(0) or original(t))

    def work(p):
        hashes.clear()
        terms = "x0" + "".join(f" {signs[j % len(signs)]} x{j}" for j in range(1, p))
        build_design(f"group ~ {template.format(terms)}", wide(p + 1))
        return len(hashes)

    assert 0 < work(400) < 4.5 * work(100)


@pytest.mark.parametrize(
    "terms",
    [
        "x2 + x0 - x2 + x1 + x2 + x0",
        "x0 + x1 - (x1 - x0 + x2) + x3",
        "-x0 + x1 + x0 - 1",
        "(x0 + x1 - x0 + x2):x3 + x1 * x2 - x1 + 0",
    ],
)
def test_sums_mean_what_they_do_in_formulaic(terms):
    expected = [str(term) for term in Formula(terms) if term.degree]
    assert list(build_design(f"group ~ {terms}", wide(4)).exog) == expected


def test_a_large_confounded_category_is_refused_at_once(monkeypatch):
    rng, site = np.random.default_rng(0), np.arange(900) % 300
    data = pd.DataFrame(rng.standard_normal((900, 2)), columns=["u", "age"])
    data = data.assign(group=site % 2, site=[f"s{k}" for k in site])
    decompositions, svd = [], np.linalg.svd
    monkeypatch.setattr(
        np.linalg, "svd", lambda *a: decompositions.append(0) or svd(*a)
    )
    with pytest.raises(ValueError, match=r"^the covariate 'site' is confounded with"):
        ds.DiffMeans.from_formula("group ~ u | age + site", data)
    assert len(decompositions) <= 2


@pytest.mark.parametrize("pairs", [None, np.arange(40) // 2])
def test_only_the_covariates_that_give_the_group_away_are_named(pairs):
    u, a, noise = np.random.default_rng(0).standard_normal((3, 40))
    y = np.arange(40) % 2
    Z = pd.DataFrame({"noise": noise, "a": a, "one": 1.0, "b": y - a, "copy": 2 * a})
    with pytest.raises(ValueError, match=r"^the covariate 'a', 'b' is confounded"):
        ds.DiffMeans(y, u, covariates=Z, pairs=pairs)
