"""Inputs for the benchmarks: simulated ones, and real ones from a data folder."""

import numpy as np
import pandas as pd
from scipy import sparse

COVARIATES = ["gender", "age", "education"]


def read(folder, name):
    """Variables and 0/1 labels of the complete rows of ``folder/name.csv.gz``."""
    table = pd.read_csv(folder / f"{name}.csv.gz")
    table = table.drop(columns=COVARIATES, errors="ignore").dropna()
    labels = table.pop("group")
    table = table.loc[:, table.nunique() > 1]
    return table.to_numpy(float), (labels == labels.max()).to_numpy(float)


def chain(n, p, rho=0.5):
    X = np.random.default_rng(p).standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    return X


def random_graph(n, p, degree=4):
    rng = np.random.default_rng(p)
    edges = np.triu(rng.random((p, p)) < degree / p, 1) * rng.choice([-1, 1], (p, p))
    precision = 0.3 * (edges + edges.T)
    precision += (0.2 - np.linalg.eigvalsh(precision)[0]) * np.eye(p)
    root = np.linalg.cholesky(precision)
    return np.linalg.solve(root.T, rng.standard_normal((p, n))).T


def factors(n, p, count=10):
    rng = np.random.default_rng(p)
    common = rng.standard_normal((n, count)) @ rng.standard_normal((count, p))
    return common / np.sqrt(count) + rng.standard_normal((n, p))


def equicorrelated(n, p, rho=0.5, intercept=0):
    """The design of glmnet's own timings: alternating, decaying coefficients."""
    rng = np.random.default_rng(p)
    X = np.sqrt(1 - rho) * rng.standard_normal((n, p))
    X += np.sqrt(rho) * rng.standard_normal((n, 1))
    signal = X @ ((-1.0) ** np.arange(p) * np.exp(-np.arange(p) / 10))
    return X, (intercept + signal + rng.logistic(size=n) > 0).astype(float)


def sparse_design(n, p, density, binary=False):
    rng = np.random.default_rng(p)
    X = sparse.random_array((n, p), density=density, format="csc", rng=rng)
    if binary:
        X.data[:] = 1
    signal = X[:, : p // 20] @ rng.standard_normal(p // 20)
    return X, (3 * signal / signal.std() + rng.logistic(size=n) > 0).astype(float)


def glasso_inputs(folder):
    """Yield ``(name, make_rows, alpha)``; real ones only if there is a data folder."""
    yield "chain 500 x 1000", lambda: chain(500, 1000), 0.12
    yield "random graph 500 x 1000", lambda: random_graph(500, 1000), 0.08
    yield "ten factors 100 x 1000", lambda: factors(100, 1000), 0.3
    yield "chain 0.9, 100 x 200", lambda: chain(100, 200, 0.9), 0.1
    yield "binary factors 300 x 150", lambda: factors(300, 150, 4) > 0.5, 0.1
    yield "chain 500 x 5000", lambda: chain(500, 5000), 0.14
    if folder is None:
        return
    for name, rows, columns, alpha in [
        ("sp500_returns", None, None, 0.1),
        ("sp500_returns", None, None, 0.3),
        ("prostate_singh", 52, 2000, 0.4),
        ("bfi_gender", None, None, 0.05),
        ("breast_cancer_wdbc", None, None, 0.02),
        ("spambase", None, None, 0.03),
        ("leukemia_golub", None, 1500, 0.5),
        ("tcga_brca", None, None, 0.13),
        ("parkinson_speech", None, None, 0.2),
        ("colon_alon", None, None, 0.5),
    ]:

        def make(name=name, rows=rows, columns=columns):
            X, y = read(folder, name)
            return (X if rows is None else X[y == 0])[:rows, :columns]

        yield name, make, alpha


LOGISTIC_TABLES = [
    "prostate_singh",
    "leukemia_golub",
    "parkinson_speech",
    "spambase",
    "colon_alon",
    "breast_cancer_wdbc",
]


def logistic_inputs(folder):
    """Yield ``(name, make_problem)``; real ones only if there is a data folder."""
    for name, make, *shape in [
        ("equicorrelated 20000 x 500", equicorrelated, 20_000, 500),
        ("equicorrelated 1000 x 10000", equicorrelated, 1000, 10_000),
        ("equicorrelated 0.9, 500 x 2000", equicorrelated, 500, 2000, 0.9),
        ("unbalanced 5000 x 300", equicorrelated, 5000, 300, 0.5, -5),
        ("independent 500 x 200", equicorrelated, 500, 200, 0),
        ("independent 200000 x 10", equicorrelated, 200_000, 10, 0),
        ("independent 50 x 10", equicorrelated, 50, 10, 0),
        ("sparse 2000 x 20000, 1%", sparse_design, 2000, 20_000, 0.01),
        ("sparse 50000 x 2000, 0.5%", sparse_design, 50_000, 2000, 0.005),
        ("sparse 2000 x 2000, 10%", sparse_design, 2000, 2000, 0.1),
        ("sparse 10000 x 50000, 0.1%", sparse_design, 10_000, 50_000, 0.001),
        ("sparse binary 5000 x 5000, 1%", sparse_design, 5000, 5000, 0.01, True),
    ]:
        yield name, lambda make=make, shape=shape: logistic_problem(*make(*shape))
    for n, p in [(50_000, 100), (200, 20_000)]:
        yield (
            f"C-ordered {n} x {p}",
            lambda n=n, p=p: logistic_problem(*equicorrelated(n, p, 0), "C"),
        )
    for name in LOGISTIC_TABLES if folder else ():
        yield name, lambda name=name: logistic_problem(*read(folder, name))


def cross_validation_inputs(folder):
    """Yield ``(name, make_X_and_y)``; real ones only if there is a data folder."""
    for shape in [
        (100, 20, 0),
        (500, 200, 0),
        (100, 5000, 0),
        (500, 20_000, 0),
        (5000, 50, 0),
        (100_000, 100, 0),
        (200, 1000, 0.9),
        (1000, 5000, 0.5),
        (10_000, 500, 0.5),
    ]:
        yield "{} x {}, rho {}".format(*shape), lambda s=shape: equicorrelated(*s)
    for name in LOGISTIC_TABLES if folder else ():
        yield name, lambda name=name: read(folder, name)


def logistic_problem(X, y, order="F"):
    """Standardised columns, and 100 penalties down to 1% of the largest."""
    if not sparse.issparse(X):
        X = np.asarray((X - X.mean(axis=0)) / X.std(axis=0), order=order)
    largest = np.abs(X.T @ (y - y.mean())).max() / len(y)
    return X, y, np.geomspace(largest, largest / 100, 100)
