"""AnnData, in memory and as a file. `make check-wheel` runs these with the extra."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from tables import counts

import diffstat as ds
import diffstat.formula.api as dsf

anndata = pytest.importorskip("anndata")
pytestmark = pytest.mark.parametrize(
    "store", [np.array, sparse.csr_matrix, sparse.csc_array]
)


def cells(store):
    y, X = counts(24, 100)
    X.index = [f"cell{k}" for k in X.index]
    obs = {
        "arm": np.take(["a", "b"], y),
        "donor": np.arange(48) // 6,
        "reads": X.sum(axis=1),
    }
    obs = pd.DataFrame(obs, X.index)
    data = anndata.AnnData(
        store(X.to_numpy("float32")), obs, pd.DataFrame(index=X.columns)
    )
    return data, ds.DiffMeans(obs["arm"], X, clusters=obs["donor"]).fit(
        n_permutations=199
    )


def test_it_serves_as_variables_and_as_a_formulas_data(store):
    data, expected = cells(store)
    for model in (
        ds.DiffMeans(data.obs["arm"], data, clusters=data.obs["donor"]),
        dsf.diffmeans("arm ~ .", data, clusters="donor"),
    ):
        results = model.fit(n_permutations=199)
        pd.testing.assert_frame_equal(results.summary_frame(), expected.summary_frame())
        pd.testing.assert_series_equal(
            results.predict(data[:5]), expected.predict()[:5]
        )


def test_a_command_reads_it_from_a_file(store, run):
    data, expected = cells(store)
    data.write_h5ad("cells.h5ad")
    answer = run("means cells.h5ad --group arm")
    assert "took 'donor' as the unit" in answer.err
    assert "left out the annotations 'reads'" in answer.err
    np.testing.assert_allclose(answer.table["statistic"], expected.tvalues)
    assert "did you mean 'arm'" in run("means cells.h5ad --group arms").err
