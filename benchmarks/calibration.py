"""Do fit()'s error rates hold, and does it still find things?

    python benchmarks/calibration.py [STUDY ...] [--data FOLDER] [--runs N]

Every fit has default settings, unless --permutations is given. The studies are in
the files named *_studies.py, which the tests run too, in small.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import answer_studies as answers
import calibration_studies as studies
import design_studies as designs
import inputs
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

MODELS = ("means", "logit", "network")


def average(run, options):
    """The mean of each number that ``run(seed)`` returns."""
    seeds = range(options.first_seed, options.first_seed + options.runs)
    run = partial(studies.run_with, options.permutations, run)
    rows = Parallel(options.jobs)(delayed(run)(seed) for seed in seeds)
    return pd.DataFrame(rows).mean()


def real_sets(options):
    for path in sorted(options.data.glob("*.csv.gz")):
        name = path.name.removesuffix(".csv.gz")
        yield name, *inputs.read(options.data, name)


def shuffled(options):
    for name, X, y in real_sets(options):
        for model in studies.MODELS:
            for split, share in (("real", y.mean()), ("1:10", 1 / 11)):
                yield (name, model, split), partial(studies.shuffled, X, share, model)


def planted(options):
    for graph in ("banded", "random", "hub", "latent"):
        for values in ("gaussian", "t5", "ordinal"):
            for nobs in studies.GROUP_SIZES:
                yield (
                    (graph, values, nobs),
                    partial(studies.planted, graph, values, nobs),
                )


def shifted(options):
    for values in ("ordinal", "floored"):
        for nobs, p in [
            (1000, 20),
            (200, 20),
            ((100, 500), 20),
            ((500, 100), 20),
            (60, 30),
            (300, 100),
            (100, 150),
        ]:
            yield (values, nobs, p), partial(studies.shifted, values, nobs, p)
    for values in ("floored", "binary"):
        for nobs, highest in [(300, 1.5), (1500, 2)]:
            yield ("rare", values, nobs), partial(studies.rare, values, nobs, highest)


def rewired(options):
    for values in ("gaussian", "ordinal", "floored", "binary"):
        for cell in [(150, 20), (500, 20), (150, 60), ((80, 400), 60)]:
            yield (values, *cell), partial(studies.rewired, values, *cell)
    for values in ("adjusted gaussian", "adjusted ordinal"):
        yield (values, 200, 20), partial(studies.rewired, values, 200, 20)
    for correlation in (0.7, 0.95, 0.99):
        yield (
            ("binary edge", correlation),
            partial(studies.strong_edge, correlation, 300),
        )


def strength(options):
    for values in ("gaussian", "ordinal"):
        for factor in (1, 1 / 0.9):
            yield (values, round(factor, 2)), partial(studies.strength, values, factor)


def skewed(options):
    for nobs in (15, 30, 100):
        for sigmas in [(1, 0.3), (1, 1)]:
            yield (nobs, sigmas), partial(studies.skewed, nobs, sigmas)
    for name, X, y in real_sets(options) if options.data else ():
        yield (name,), partial(studies.real_means, X, y.mean())


def steadiness(options):
    for name, X, y in real_sets(options):
        for model in ("means", "logit", "network")[: 3 if X.shape[1] <= 1000 else 2]:
            yield (name, model), partial(studies.steadiness, X, y, model)


def means(options):
    for nobs in (10, 40, (10, 50), (20, 100)):
        for spread in (1 / 3, 1, 3):
            yield (nobs, round(spread, 2)), partial(studies.means, nobs, spread)
    for sizes in [(3, 5), (4, 12), (4, 30)]:
        for spreads in (1, 1 / 2):
            yield (
                ("small", sizes, spreads),
                partial(designs.group_means, sizes, spreads),
            )


def logit(options):
    for n, p in [(200, 400), (300, 100), (1000, 20)]:
        yield ("gaussian", n, p), partial(studies.logit, (n, p))
    for name, X, _ in real_sets(options) if options.data else ():
        yield (name, *X.shape), partial(studies.logit, X)


def planned(options):
    for cell in [
        ("means", "independent", 500, 1.0, 1),
        ("means", "correlated", 50, 0.4, 3),
        ("logit", "independent", 200, 0.8, 1),
        ("logit", "correlated", 100, 0.7, 2),
        ("logit", "correlated", 10, 0.4, 1),
        ("network", "banded", 30, 0.35, 1),
        ("network", "random", 45, 0.4, 2),
        ("network", "dense", 50, 0.45, 1),
        ("network", "latent", 36, 0.45, 1),
        ("network", "scale_free", 12, 0.3, 1),
    ]:
        yield cell, partial(studies.planned, *cell)


def correlations(options):
    for cell in [(30, 0.7), (30, 0.8), (100, 0.4), (100, 0.5), ((40, 200), 0.55)]:
        yield ("module", *cell), partial(studies.module, *cell)
    tables = [*real_sets(options)] if options.data else []
    if options.data:
        tables.append(
            ("darmanis", *inputs.read(options.data / "studies", "darmanis_brain"))
        )
    for name, X, y in tables:
        yield (name,), partial(studies.shuffled, X, y.mean(), "network-correlation")


def sets(options):
    for name, X, _ in real_sets(options):
        if name in (
            "breast_cancer_wdbc",
            "colon_alon",
            "parkinson_speech",
            "tcga_brca",
        ):
            for model in ("means", "network", "network-correlation"):
                yield (name, model), partial(studies.shuffled_sets, X, model)
            yield (name, "3 and 3"), partial(studies.shuffled_sets, X[:6], "means")


def clusters(options):
    for model in MODELS:
        if options.data:
            table = pd.read_csv(options.data / "studies" / "schools.csv.gz")
            for count in (131, 12):
                run = partial(designs.schools, table, count, model)
                yield ("schools", count, model), run
        for design in ("between", "within"):
            yield ("diary", design, model), partial(designs.diary, design, model)
            for donors in (4, 6, 8):
                run = partial(designs.cells, design, donors, model)
                yield ("cells", design, donors, model), run


def gaps(options):
    for model in MODELS:
        yield ("sparse group", model), partial(designs.sparse_group, model)
        for name, X, y in real_sets(options) if options.data else ():
            yield (name, model), partial(designs.unequal_gaps, X, y.mean(), model)
    for cell in [("ordinal", 500, 20), ("gaussian", 500, 20), ("gaussian", 150, 60)]:
        yield ("few", *cell), partial(designs.few_gaps, *cell)
    for shape in [(200, 400), (300, 100), (1000, 20)]:
        for shares in [(0.03, 0.03), (0.1, 0.3)]:
            yield ("slopes", shape, shares), partial(designs.logit_gaps, shape, shares)


def groups(options):
    for sizes in [(20,) * 3, (10, 20, 60), (15,) * 5, (8, 10, 20, 30, 60)]:
        for spreads in (1, 1 / 3, 3):
            run = partial(designs.group_means, sizes, spreads)
            yield ("means", sizes, round(spreads, 2)), run
    for sizes in [(150,) * 3, (80, 150, 400), (150,) * 5, (80, 100, 150, 200, 400)]:
        for kind in ("gaussian", "ordinal"):
            yield ("network", sizes, kind), partial(designs.group_networks, sizes, kind)
    for model in ("means", "network"):
        for name, X, _ in real_sets(options) if options.data else ():
            for shares in [(1, 1, 1), (1, 1, 2, 2, 3)]:
                run = partial(designs.real_groups, X, shares, model)
                yield ("shuffled", name, len(shares), model), run


def combined(options):
    for model in ("means", "network"):
        for design in ("between", "within"):
            for count in (9, 18, 45):
                run = partial(designs.combined, design, count, model)
                yield (design, count, model), run


def edges(options):
    for graph in ("banded", "hub", "strong"):
        for values in ("gaussian", "ordinal", "floored", "binary", "gaps"):
            for size in [(1000, 20), (150, 20), (80, 100)]:
                yield (
                    (graph, values, *size),
                    partial(answers.edges, graph, values, *size),
                )


def centrality(options):
    for values in ("ordinal", "floored"):
        for nobs in (250, (100, 600)):
            run = partial(answers.shifted_centrality, values, nobs)
            yield ("shifted", values, nobs), run
    for name, X, _ in real_sets(options) if options.data else ():
        for split, share in (("1:1", 1 / 2), ("1:6", 1 / 7)):
            yield (name, split), partial(answers.shuffled_centrality, X, share)


def equivalence(options):
    for values in ("gaussian", "skewed"):
        for nobs in (4, 30, (15, 90)):
            yield (
                ("means", values, nobs),
                partial(answers.equivalent_means, values, nobs),
            )
    for cell in [(1000, 20, 0.5), (300, 100, 0.5), (300, 100, 0.9)]:
        yield ("logit", *cell), partial(answers.equivalent_slopes, *cell)
    for values in ("gaussian", "ordinal"):
        for nobs, p in [(500, 20), (250, 40), ((150, 900), 20)]:
            for change in [(0, 0.3), (0.8, 0.5)]:
                run = partial(answers.equivalent_edges, values, nobs, p, *change)
                yield ("network", values, nobs, p, change), run


def signals(options):
    for cell in [(40, 0.15), (5, 0.9)]:
        yield ("factor", *cell), partial(answers.shared_factor, *cell)
    for name, X, _ in real_sets(options) if options.data else ():
        yield (name,), partial(answers.signals, X)


OF_REAL_DATA = (shuffled, steadiness, sets)
SIMULATED = (planted, rewired, shifted, strength, means, skewed, logit, planned)
DESIGNS = (correlations, clusters, gaps, groups, combined)
ANSWERS = (edges, centrality, equivalence, signals)
STUDIES = {s.__name__: s for s in (*OF_REAL_DATA, *SIMULATED, *DESIGNS, *ANSWERS)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("studies", nargs="*", help=f"any of {', '.join(STUDIES)}")
    parser.add_argument("--data", type=Path, help="a folder of NAME.csv.gz tables")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--permutations", type=int, help="by default, as fit() chooses")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument(
        "--only", nargs="*", default=[], help="words that a cell must have"
    )
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    for name in options.studies or STUDIES:
        if STUDIES[name] in OF_REAL_DATA and options.data is None:
            print(f"{name}: skipped, as it needs --data")
            continue
        print(f"\n{name}, {options.runs} runs a cell")
        cells = []
        for key, run in STUDIES[name](options):
            label = " ".join(map(str, key))
            if all(word in label for word in options.only):
                start = time.perf_counter()
                cells.append(average(run, options))
                cells[-1]["seconds"] = (time.perf_counter() - start) / options.runs
                numbers = "  ".join(f"{k} {v:.3f}" for k, v in cells[-1].items())
                print(f"{label:52} {numbers}", flush=True)
        print(
            pd.DataFrame(cells).agg(["mean", "min", "max"]).round(3).replace(np.nan, "")
        )


if __name__ == "__main__":
    main()
