"""Which differences are shown to be small."""

from functools import partial

import answer_studies as studies
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.weightstats import ttost_ind
from tables import average, split, table

import diffstat as ds
from diffstat.cli import program

Y, X = split(table((200, 150)))
FITS = [
    model(Y, X).fit(n_permutations=199)
    for model in (ds.DiffMeans, ds.DiffLogit, ds.DiffNetwork)
]


def test_means_get_two_one_sided_tests_at_half_the_level():
    tost = ttost_ind(X[Y == "b"], X[Y == "a"], -0.3, 0.3, usevar="unequal")[0]
    pvalues = ds.DiffMeans(Y, X).fit().equivalence(0.3)["pvalue"]
    np.testing.assert_allclose(pvalues, np.minimum(2 * tost, 1), rtol=0.15, atol=1e-3)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.sampled_from(range(3)), st.floats(0.05, 1.5))
def test_a_pvalue_is_small_just_if_the_interval_is_within_the_margin(model, margin):
    results = FITS[model]
    table, reach = results.equivalence(margin), results.conf_int().abs().max(axis=1)
    clear = abs(reach / margin - 1) > 0.005
    assert ((table["pvalue"] <= 0.05) == (reach < margin))[clear].all()
    assert table.index[table["verdict"] == "differs"].equals(results.support)
    undecided = ~table["equivalent"] & (results.qvalues > 0.05)
    assert (undecided == (table["verdict"] == "undecided")).all()


@pytest.mark.parametrize(
    "run",
    [
        partial(studies.equivalent_means, "skewed", (15, 90)),
        partial(studies.equivalent_slopes, 300, 40, 0.5),
        partial(studies.equivalent_edges, "gaussian", (100, 400), 12, 0, 0.4),
    ],
)
def test_a_difference_just_outside_the_margin_is_seldom_equivalent(run):
    rates = average(run, 40, 59)
    assert rates["outside"] <= 0.06
    assert rates["unchanged"] > 0.6


def test_each_variable_can_have_its_own_margin():
    margins = pd.Series([5, 5, 5, 0.01, 5, 5], X.columns)
    table = FITS[0].equivalence(margins[::-1])
    assert table.index[~table["equivalent"]].tolist() == ["x4"]
    pd.testing.assert_frame_equal(FITS[0].equivalence(margins.tolist()), table)


def test_several_groups_are_equivalent_only_if_every_two_are():
    y, values = np.arange(900) % 3, np.random.default_rng(0).standard_normal((900, 2))
    values[:, 0] += 0.3 * (y - 1)
    table = ds.DiffMeans(y, values).fit().equivalence(0.55)
    assert table["equivalent"].tolist() == [False, True]


@pytest.mark.parametrize(
    "margin", [0, -1, np.nan, np.inf, "0.2", None, True, [1, 2], {"x1": 1}]
)
def test_bad_margins_are_refused(margin):
    with pytest.raises(ValueError, match="margin"):
        FITS[0].equivalence(margin)


def test_the_margin_option(tmp_path):
    table((200, 150)).to_csv(data := tmp_path / "data.csv", index=False)
    out, command = tmp_path / "out.csv", ["means", str(data), "--margin", "0.4"]
    shown = CliRunner().invoke(program, [*command, "--out", str(out)]).output
    expected = ds.DiffMeans(Y, X).fit().equivalence(0.4)
    assert f"within 0.4 for {expected['equivalent'].sum()} of 6" in shown
    assert pd.read_csv(out)["verdict"].tolist() == expected["verdict"].tolist()
    refused = CliRunner().invoke(program, [*command, "--alpha", "cv"])
    assert "--margin takes no --alpha" in refused.output
