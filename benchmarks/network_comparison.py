"""diffstat beside NetworkComparisonTest's procedure, on ordinal items.

    python benchmarks/network_comparison.py [--runs N] [--rscript PATH]

That procedure (van Borkulo et al. 2023) fits qgraph's EBICglasso to each group's
Pearson correlations, for the real labels and for 1,000 permutations. Here diffstat's
solver makes those fits, as R takes minutes for a run. --rscript names an R that has
qgraph, to show that the networks are the same.
"""

import argparse
import io
import subprocess
from functools import partial

import numpy as np
import pandas as pd
from answer_studies import partials, rows
from calibration_studies import FDR, errors, step_up
from joblib import Parallel, delayed

import diffstat as ds

ITEMS, LOST, SIZE = 20, 4, 0.25
QGRAPH = """x <- read.csv(file("stdin"), header = FALSE)
w <- suppressWarnings(qgraph::EBICglasso(cor(x), nrow(x), gamma = 0.5))
cat(t(w)[lower.tri(w)])"""


def ebic_glasso(X):
    """The partial correlations at the best of 100 penalties, with gamma 0.5."""
    (n, p), S = X.shape, np.corrcoef(X.T)
    top = np.abs(S - np.eye(p)).max()
    thetas = ds.graphical_lasso_path(
        S, np.geomspace(top, top / 100, 100), tol=1e-6
    ).precision
    edges = (np.count_nonzero(thetas, axis=(1, 2)) - p) / 2
    deviance = n * ((thetas * S).sum(axis=(1, 2)) - np.linalg.slogdet(thetas)[1])
    return partials(thetas[np.argmin(deviance + edges * (np.log(n) + 2 * np.log(p)))])


def comparison_test(X, y, rng, permutations=1000):
    """Each pair's p-value, and that of the largest difference."""
    labels = [y, *(rng.permutation(y) for _ in range(permutations))]
    sizes = np.abs([ebic_glasso(X[own]) - ebic_glasso(X[~own]) for own in labels])
    largest = sizes.max(axis=1)
    return (sizes >= sizes[0]).mean(axis=0), (largest >= largest[0]).mean()


def study(nobs, lost, rng):
    """A ring of five-level items, each linked to the next two; some links are lost."""
    ring = np.roll(np.eye(ITEMS), 1, axis=1)
    links = SIZE * ring + 0.15 * ring @ ring
    fewer = links - SIZE * ring * (np.arange(ITEMS) % 5 == 0) * bool(lost)
    thetas = [np.eye(ITEMS) - own - own.T for own in (links, fewer)]
    X = np.vstack([rows(theta, nobs, "ordinal", rng) for theta in thetas])
    return (
        X,
        np.repeat([False, True], nobs),
        partials(thetas[0] - thetas[1] + np.eye(ITEMS)) != 0,
    )


def run(nobs, lost, seed):
    rng = np.random.default_rng(seed)
    X, y, true = study(nobs, lost, rng)
    results = ds.DiffNetwork(y, X).fit(rng=rng, n_jobs=1)
    pvalues, overall = comparison_test(X, y, rng)
    found = {
        "diffstat": (results.qvalues.to_numpy() <= FDR, results.global_test().pvalue),
        "NCT, unadjusted": (pvalues <= FDR, overall),
        "NCT, adjusted": (step_up(pvalues), overall),
    }
    rates = partial(errors, true=true) if lost else lambda pairs: {"fdr": pairs.any()}
    return pd.DataFrame(
        {
            name: rates(pairs) | {"global": p <= FDR}
            for name, (pairs, p) in found.items()
        }
    ).T.astype(float)


def check(rscript):
    for nobs in (150, 500):
        X = study(nobs, 0, np.random.default_rng(nobs))[0][:nobs]
        table = pd.DataFrame(X).to_csv(header=False, index=False)
        out = subprocess.check_output([rscript, "-e", QGRAPH], input=table, text=True)
        gap = np.abs(np.loadtxt(io.StringIO(out)) - ebic_glasso(X)).max()
        print(f"{nobs} rows: the edges are within {gap:.1g} of qgraph's")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--rscript")
    options = parser.parse_args()
    if options.rscript:
        check(options.rscript)
    seeds = range(options.first_seed, options.first_seed + options.runs)
    for nobs, lost in [(150, LOST), (500, LOST), (500, 0)] if seeds else ():
        tables = Parallel(options.jobs)(delayed(run)(nobs, lost, s) for s in seeds)
        print(
            f"\n{nobs} a group, {lost} edges "
            f"lost\n{(sum(tables) / len(seeds)).round(3)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
