"""Which network method recovers the support, by regime?

    python benchmarks/regimes.py [--runs N] [--data FOLDER]

The score is the best F1 along each method's path, which separates the estimator from
its tuning, and then the F1 at its default. With --data it also counts what the
defaults select on shuffled real labels.
"""

import argparse
from pathlib import Path

import inputs
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import diffstat as ds

METHODS = ["glasso", "logistic", "dtrace", "fused"]
P, ROWS = 40, 400


def dense_networks(rng):
    """Every pair is linked, and three pairs change."""
    root = np.linalg.qr(rng.standard_normal((P, P)))[0]
    shared = root * np.geomspace(1, 6, P) @ root.T
    change, ends = np.zeros((P, P)), rng.permutation(P)[:6].reshape(2, 3)
    change[ends[0], ends[1]] = 0.5 * rng.choice([-1, 1], 3)
    return shared - (change + change.T), shared + change + change.T


def sparse_networks(rng):
    """Two chains through the variables in different orders, so every edge changes."""
    chain = np.eye(P) - 0.45 * (np.eye(P, k=1) + np.eye(P, k=-1))
    order = rng.permutation(P)
    return chain, chain[np.ix_(order, order)]


def f1(found, true):
    return 2 * (found & true).sum() / (found.sum() + true.sum())


def recovery(regime, seed, rows=ROWS):
    rng = np.random.default_rng(seed)
    precisions = regime(rng)
    X = np.vstack(
        [
            rng.multivariate_normal(np.zeros(P), np.linalg.inv(T), rows)
            for T in precisions
        ]
    )
    true = np.abs(precisions[1] - precisions[0])[np.triu_indices(P, 1)] > 1e-9
    model = ds.DiffNetwork(np.repeat([0, 1], rows), X, target="precision")
    scores = {}
    for method in METHODS:
        default = model.fit_regularized(method=method)
        path = [
            model.fit_regularized(
                method=method, alpha=default.penalty * factor, **options
            )
            for factor in np.geomspace(2, 0.15, 10)
            for options in (
                [{"threshold": t} for t in (0, 0.1, 0.15, 0.2, 0.3)]
                if method == "glasso"
                else [{}]
            )
        ]
        scores[method, "best"] = max(
            f1(fit.params.to_numpy() != 0, true) for fit in path
        )
        scores[method, "default"] = f1(default.params.to_numpy() != 0, true)
    return scores


def shuffled(X, y, seed):
    rng = np.random.default_rng(seed)
    columns = np.sort(rng.permutation(X.shape[1])[:60])
    model = ds.DiffNetwork(rng.permutation(y), X[:, columns], target="precision")
    return {
        method: len(model.fit_regularized(method=method).support) for method in METHODS
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--data", type=Path, help="a folder of NAME.csv.gz tables")
    options = parser.parse_args()

    def runs(function, *arguments):
        tasks = (delayed(function)(*arguments, seed) for seed in range(options.runs))
        return pd.DataFrame(Parallel(-1)(tasks))

    table = {
        regime.__name__: runs(recovery, regime).mean()
        for regime in (dense_networks, sparse_networks)
    }
    print(pd.DataFrame(table).round(2))
    medians = {}
    for path in sorted(options.data.glob("*.csv.gz")) if options.data else ():
        name = path.name.removesuffix(".csv.gz")
        medians[name] = runs(shuffled, *inputs.read(options.data, name)).median()
    if medians:
        print("Median support on shuffled labels:", pd.DataFrame(medians).T, sep="\n")


if __name__ == "__main__":
    main()
