"""Time every public feature at five sizes, and print a table in Markdown.

Usage: python benchmarks/breadth.py [--only WORD] [--sizes small,usual]

A cell is the processor time on one thread, in milliseconds. Commands run in a new
process, so theirs includes starting Python, importing and reading the file.
"""

import argparse
import copy
import dataclasses
import functools
import io
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import parallel_config
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import diffstat as ds
from diffstat.sklearn import (
    DiffClassifier,
    DiffSelector,
    GraphicalLasso,
    GraphicalLassoCV,
)

COLUMNS = ("small", "usual", "10x n", "10x p", "large")
# Rows in both groups together, and variables.
BY_VARIABLE = ((40, 20), (200, 500), (2000, 500), (200, 5000), (500, 20_000))
BY_PAIR = ((60, 10), (200, 40), (2000, 40), (200, 400), (400, 1000))
MODELS = {"means": ds.DiffMeans, "logit": ds.DiffLogit, "network": ds.DiffNetwork}
FEW_FOLDS, FEW_HALVES = {"n_folds": 3}, {"n_subsamples": 20}


class Study:
    """One table, with many differences so that there is much to label and to draw."""

    def __init__(self, kind, n, p, folder):
        self.kind, self.n, self.p, self.folder = kind, n, p, folder
        rng, second = np.random.default_rng(0), np.arange(n) >= n // 2
        X = rng.normal(size=(n, p))
        X[:, 1:] += 0.4 * X[:, :-1]
        if kind == "network":
            X[second, 1::4] -= X[second, :-1:4]
        else:
            X[second, : p // 5 if kind == "means" else 10 : 2] += 1
        self.data = pd.DataFrame(X).add_prefix("x")
        self.data.insert(0, "group", np.where(second, "b", "a"))

    @property
    def itself(self):
        return self

    def build(self, data=None, **options):
        data = self.data if data is None else data
        return MODELS[self.kind].from_formula("group ~ .", data, **options)

    @functools.cached_property
    def model(self):
        return self.build()

    @functools.cached_property
    def precision(self):
        return self.build(target="precision")

    @property
    def covariances(self):
        return [rows.iloc[:, 1:].cov() for _, rows in self.data.groupby("group")]

    @functools.cached_property
    def tied(self):
        return self.build(self.data.round())

    @property
    def gappy(self):
        absent = np.random.default_rng(1).random(self.data.shape) < 0.02
        return self.data.mask(absent & (self.data.columns != "group"))

    @property
    def three_groups(self):
        return self.data.assign(group=np.arange(self.n) * 3 // self.n)

    @property
    def counts(self):
        rng, logs = np.random.default_rng(1), self.data.iloc[:, 1:]
        rates = np.exp(logs / 2 + rng.normal(4, 1.5, self.p))
        table = pd.DataFrame(rng.poisson(rates), columns=logs.columns)
        return table.assign(group=self.data["group"])

    @property
    def sets(self):
        names = list(self.data.columns[1:])
        return {k: names[k : k + 5] for k in range(0, self.p, 5)}

    @functools.cached_property
    def _tested(self):
        return self.model.fit(n_jobs=1)

    @functools.cached_property
    def _sparse(self):
        return self.model.fit_regularized()

    # Results cache what they work out, so each feature gets a copy with none of it.
    @property
    def tested(self):
        return fresh(self._tested)

    @property
    def sparse(self):
        return fresh(self._sparse)

    @functools.cached_property
    def diagnostics(self):
        return self.tested.record.adequacy

    @property
    def assessed(self):
        """The tested results with their diagnostics, which have their own row."""
        results = self.tested
        vars(results.record)["adequacy"] = self.diagnostics  # as if already cached
        return results

    @functools.cached_property
    def comparison(self):
        return compare(self)

    @functools.cached_property
    def saved(self):
        self.assessed.save(self.folder / "saved")
        return self.folder / "saved"

    @functools.cached_property
    def csv(self):
        self.data.round(5).to_csv(self.folder / "data.csv", index=False)
        return self.folder / "data.csv"


def fresh(results):
    other = copy.copy(results)
    layout = dataclasses.replace(results.record.layout)
    other.record = dataclasses.replace(results.record, layout=layout)
    return other


def compare(study):
    routes = "network" if study.kind == "network" else "means"
    return ds.compare(
        "group ~ .", study.data, routes=routes, alpha="theory", n_jobs=1, **FEW_FOLDS
    )


def draw(results, plot):
    figure = Figure(layout="constrained")
    getattr(results, plot)(figure.add_subplot())
    figure.savefig(io.BytesIO(), format="png")


def command(*words):
    subprocess.run(
        [sys.executable, "-m", "diffstat", *map(str, words)],
        check=True,
        capture_output=True,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
    )


def analyse(name, csv, *words):
    command(name, csv, "--group", "group", *words)


def fits(kind):
    """Each feature is a name, the parts of a study that it needs, and what is timed."""
    yield "from_formula", "itself", Study.build
    yield "from arrays", "data", lambda d: MODELS[kind](d["group"], d.iloc[:, 1:])
    yield "fit", "itself", lambda study: study._tested
    methods = {"": ("model", None)}
    if kind == "network":
        yield (
            "from_covariance",
            "covariances n",
            lambda both, n: ds.DiffNetwork.from_covariance(*both, (n // 2, n // 2)),
        )
        methods["tied, "] = ("tied", None)
        for method in ("logistic", "dtrace", "fused"):
            methods[f"{method}, "] = ("precision", method)
    for prefix, (model, method) in methods.items():
        for rule in ("theory", "ebic", "cv"):
            yield (
                f"fit_regularized, {prefix}{rule}",
                model,
                lambda m, method=method, rule=rule: m.fit_regularized(
                    method=method, alpha=rule, n_jobs=1, **FEW_FOLDS
                ),
            )
    yield (
        "stability_selection",
        "model",
        lambda model: model.stability_selection(n_jobs=1, **FEW_HALVES),
    )
    if kind != "logit":
        yield "compare", "itself", lambda study: study.comparison
        yield "compare, summary", "comparison", lambda c: c.summary().as_text()
        yield "compare, plot", "comparison", lambda c: draw(c, "plot_learning_curves")


def designs(kind):
    """`fit()` on studies as they are really run."""

    def fit(study, data=None, **options):
        return study.build(data, **options).fit(n_jobs=1)

    yield "fit, clusters", "itself", lambda s: fit(s, clusters=np.arange(s.n) // 2)
    yield "fit, gaps", "itself gappy", fit
    if kind != "logit":
        yield "fit, three groups", "itself three_groups", fit
    if kind == "means":
        yield "fit, counts", "itself counts", fit
    if kind == "network":
        yield "fit, ties", "tied", lambda model: model.fit(n_jobs=1)
        yield "fit, correlations", "itself", lambda s: fit(s, target="correlation")


def estimators(kind):
    """scikit-learn's interface."""
    made = {
        "means": [DiffSelector(), DiffClassifier(route="generative")],
        "logit": [DiffClassifier(route="discriminative")],
        "network": [GraphicalLasso(0.2), GraphicalLassoCV(cv=3)],
    }
    for estimator in made[kind]:
        yield (
            f"sklearn {type(estimator).__name__}",
            "data",
            lambda d, estimator=estimator: estimator.fit(d.iloc[:, 1:], d["group"]),
        )


def answers(kind):
    yield "equivalence", "tested", lambda r: r.equivalence(0.3)
    yield "methods_paragraph", "assessed", lambda r: r.methods_paragraph()
    yield "plot_samples", "tested", functools.partial(draw, plot="plot_samples")
    if kind == "logit":
        yield "signals", "tested", lambda r: r.signals
    else:
        yield "set_test", "tested sets", lambda r, sets: r.set_test(sets)
    if kind == "network":
        yield "edges", "tested", lambda r: r.edges("a")
        yield "centrality", "tested", lambda r: r.centrality()


def uses(kind):
    for part, name in (("tested", "fit"), ("sparse", "fit_regularized")):
        yield f"diagnostics of {name}", part, lambda r: r.diagnostics
        yield f"predict after {name}", part, lambda r: r.predict()
    yield "predict new rows", "sparse data", lambda r, data: r.predict(data)
    yield "required_nobs", "assessed", lambda r: r.required_nobs(0.3)
    yield "params and support", "tested", lambda r: (r.params, r.support)
    yield "conf_int", "tested", lambda r: r.conf_int()
    yield "summary_frame", "tested", lambda r: r.summary_frame()
    yield "summary", "assessed", lambda r: r.summary().as_text()
    for style in ("text", "html", "latex", "csv"):
        yield (
            f"summary of the whole support, {style}",
            "assessed",
            lambda r, style=style: getattr(r.summary(None), f"as_{style}")(),
        )
    plots = ["plot_estimates", "plot_volcano", "plot_power"]
    if kind == "network":
        plots += ["plot_network", "plot_networks", "plot_heatmap"]
        yield "difference and networks", "tested", lambda r: (r.difference, r.networks)
        yield "node_test", "tested", lambda r: r.node_test()
        yield "to_graphml", "tested folder", lambda r, at: r.to_graphml(at / "graph")
    for plot in plots:
        yield plot, "assessed", functools.partial(draw, plot=plot)
    yield "plot_path", "sparse", functools.partial(draw, plot="plot_path")
    yield "to_html", "assessed", lambda r: r.to_html()
    yield "save", "assessed folder", lambda r, at: r.save(at / "results")
    yield "load", "saved", ds.load


def commands(kind):
    yield "read_table", "csv", ds.read_table
    run = functools.partial(analyse, kind)
    yield f"command {kind}", "csv", lambda csv: run(csv, "--jobs", 1)
    for ending in ("csv", "json"):
        yield (
            f"command {kind} --alpha theory --out {ending}",
            "csv",
            lambda csv, ending=ending: run(
                csv, "--alpha", "theory", "--out", csv.with_name(f"out.{ending}")
            ),
        )
    if kind == "logit":
        return
    yield (
        "command compare",
        "csv",
        lambda csv: analyse(
            "compare", csv, "--model", kind, "--alpha=theory", "--folds=3", "--jobs=1"
        ),
    )
    yield (
        "command power",
        "itself",
        lambda s: command("power", "--model", kind, "-p", s.p, "--effect", 0.3),
    )
    yield (
        "command simulate",
        "itself",
        lambda s: command("simulate", kind, "-n", s.n // 2, "-p", s.p),
    )


STARTS = {
    "import diffstat": lambda: subprocess.run(
        [sys.executable, "-c", "import diffstat"], check=True
    ),
    "diffstat --help": lambda: command("--help"),
    "diffstat solvers": lambda: command("solvers"),
}


def clock():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def milliseconds(work, *arguments):
    start = clock()
    work(*arguments)
    spent = 1000 * (clock() - start)
    return f"{spent:,.0f}" if spent >= 10 else f"{spent:.1f}"


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def table(kind, columns, only, folder):
    features = [
        feature
        for part in (fits, designs, estimators, answers, uses, commands)
        for feature in part(kind)
        if only in f"{kind} {feature[0]}"
    ]
    if not features:
        return
    sizes = dict(
        zip(COLUMNS, BY_PAIR if kind == "network" else BY_VARIABLE, strict=True)
    )
    # One more, whose times are not shown, pays for each feature's imports.
    studies = [
        Study(kind, *sizes[column], Path(tempfile.mkdtemp(dir=folder)))
        for column in ("small", *columns)
    ]
    print()
    headings = ("{}: {:,} x {:,}".format(column, *sizes[column]) for column in columns)
    row(f"{MODELS[kind].__name__} (ms)", *headings)
    row("---", *["--:"] * len(columns))
    for name, parts, work in features:
        cells = [
            milliseconds(work, *(getattr(study, part) for part in parts.split()))
            for study in studies[name.startswith("command") :]
        ]
        row(name, *cells[-len(columns) :])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="such as plot, or 'network fit'")
    parser.add_argument("--sizes", default=",".join(COLUMNS))
    options = parser.parse_args()
    columns = options.sizes.split(",")
    if not set(columns) <= set(COLUMNS):
        parser.error(f"the sizes are {', '.join(COLUMNS)}")
    print(
        "Sizes are rows x variables. Cross-validation and compare take 3 folds, compare"
    )
    print("the theory's penalty, and stability selection 20 halves.")
    if starts := [name for name in STARTS if options.only in f"start-up {name}"]:
        print()
        row("Start-up", "ms")
        row("---", "--:")
        for name in starts:
            row(name, milliseconds(STARTS[name]))
    with (
        threadpool_limits(1),
        parallel_config(n_jobs=1),
        tempfile.TemporaryDirectory() as folder,
    ):
        for kind in MODELS:
            table(kind, columns, options.only, folder)


if __name__ == "__main__":
    main()
