"""Print, as JSON, fits that ties and rounding could sway. See test_processors.py."""

import json

import numpy as np

import diffstat as ds


def study(kind, n, p):
    rng = np.random.default_rng(0)
    y = np.arange(n) % 2
    X = rng.standard_normal((n, p))
    X[:, 1:] += 0.6 * X[:, :-1]
    X[:, :3] += 1.2 * y[:, None]
    X[:, 4] += 1.5 * y * X[:, 6]
    if kind == "rounded":
        X = X.round(1)
    if kind == "floored":
        X = np.maximum(X, 0.5)
    if kind == "binary":
        X = 1.0 * (X > 0.6)
    if kind == "copied":
        X[:, 7], X[:, 8], X[:, 9] = X[:, 0], -X[:, 1], 2.54 * X[:, 2] + 1
    return y, X, rng.integers(0, 2, (n, 1))


def fits():
    options = {"n_permutations": 49, "fdr": 0.2, "n_jobs": 1}
    for kind in ("rounded", "floored", "binary", "copied"):
        for n, p, adjusted in ((240, 10, True), (60, 64, False)):
            y, X, Z = study(kind, n, p)
            for model in (ds.DiffMeans, ds.DiffLogit, ds.DiffNetwork):
                name = f"{model.__name__}, {kind}, p = {p}"
                model = model(y, X, covariates=Z if adjusted else None)
                yield f"{name}, tested", model.fit(**options)
                yield f"{name}, penalised", model.fit_regularized(n_jobs=1)
    y, X, _ = study("copied", 60, 64)
    for model in (ds.DiffMeans, ds.DiffLogit):
        halves = model(y, X).stability_selection(n_subsamples=10, n_jobs=1)
        yield f"{model.__name__}, halves", halves
    y, X, _ = study("rounded", 120, 10)
    X[::7, 2] = X[::5, 5] = np.nan
    for model in (ds.DiffMeans, ds.DiffLogit, ds.DiffNetwork):
        labels = np.arange(120) % (2 if model is ds.DiffLogit else 3)
        design = model(labels, X, clusters=np.arange(120) // 6, missing="available")
        yield f"{model.__name__}, clusters and gaps", design.fit(**options)
    # So few rows that shuffles repeat the observed labels.
    y, X, _ = study("plain", 8, 64)
    yield "few rows", ds.DiffNetwork(y, X, transform="none").fit(n_jobs=1)
    wdbc = ds.DiffNetwork.from_formula("group ~ .", ds.datasets.load("wdbc"))
    yield "wdbc", wdbc.fit(n_jobs=1)


def record(results):
    columns = results.summary_frame().select_dtypes("number").to_dict("list")
    if hasattr(results, "pvalues") and isinstance(results.model, ds.DiffNetwork):
        columns["node pvalue"] = results.node_test()["pvalue"].tolist()
    return {"summary": results.summary().as_text(), "columns": columns}


if __name__ == "__main__":
    print(json.dumps({name: record(results) for name, results in fits()}))
