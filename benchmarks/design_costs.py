"""What clusters, gaps and more groups cost, beside the plain fit of the same table.

python benchmarks/design_costs.py

Each figure is a ratio of the best of three times, on one thread, with the default
number of shuffles. Several groups are counted group for group.
"""

import time

import one_thread  # noqa: F401

# isort: split
import inputs
import numpy as np
import pandas as pd

import diffstat as ds

SHAPES = {
    ds.DiffMeans: [(80, 400), (1200, 1500), (12000, 150)],
    ds.DiffLogit: [(120, 3000), (800, 300), (2000, 15)],
    ds.DiffNetwork: [(1200, 25), (400, 80), (160, 300)],
}


def seconds(model, labels, X, **design):
    times = []
    while len(times) < 3 and sum(times) < 3:
        start = time.perf_counter()
        model(labels, X, missing="available", **design).fit(n_jobs=1)
        times.append(time.perf_counter() - start)
    return min(times)


def costs(model, n, p):
    rng, X, rows = np.random.default_rng(0), inputs.chain(n, p), np.arange(n)
    ids = rows // (8 if n > 200 else 4)
    few, many = (np.where(rng.random(X.shape) < k, np.nan, X) for k in (0.02, 0.2))
    plain = seconds(model, ids % 2, X)
    times = {
        "between": seconds(model, ids % 2, X, clusters=ids),
        "within": seconds(model, rows % 2, X, clusters=ids),
        "2% gaps": seconds(model, ids % 2, few),
        "20% gaps": seconds(model, ids % 2, many),
    }
    for count in (3, 5) if model is not ds.DiffLogit else ():
        times[f"{count} groups"] = seconds(model, rows % count, X) * 2 / count
    site = pd.Categorical(rng.permutation(n) % min(100, n // 20))
    whole, gappy = (seconds(model, ids % 2, t, covariates=site) for t in (X, few))
    ratios = {name: value / plain for name, value in times.items()}
    return {"seconds": plain, **ratios, "2% gaps, adjusted": gappy / whole}


if __name__ == "__main__":
    table = {
        (model.__name__, *shape): costs(model, *shape)
        for model, shapes in SHAPES.items()
        for shape in shapes
    }
    print(pd.DataFrame(table).T.round(2).to_string())
