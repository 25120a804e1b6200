"""Means of real counts and intensities at default settings, beside limma's.

    python benchmarks/omics.py --data FOLDER [--runs N] [--first-seed N] [STUDY ...]

It needs R with edgeR. Both analyse the same splits.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import diffstat as ds


def limma(tables, splits, method):
    """Its discoveries' fold changes, for each table (samples in rows) and its split."""
    named = [t.add_prefix(f"{k}_", axis=0) for k, t in enumerate(tables)]
    sheets = [
        pd.DataFrame({"split": k, "sample": t.index, "group": y, "block": blocks})
        for k, (t, (y, blocks)) in enumerate(zip(named, splits, strict=True))
    ]
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("table", "splits", "out")]
        pd.concat(named).T.to_csv(paths[0])
        pd.concat(sheets).to_csv(paths[1], index=False)
        script = Path(__file__).with_name("limma.R")
        subprocess.run(["Rscript", script, *paths, method], check=True)
        found = pd.read_csv(paths[2], index_col="name")
    return [found.loc[found["split"] == k, "change"] for k in range(len(tables))]


def beside_limma(tables, y, pairs=None, method="voom", **options):
    rows = []
    theirs = limma(tables, len(tables) * [(y, pairs)], method)
    for table, rival in zip(tables, theirs, strict=True):
        results = ds.DiffMeans(y, table, pairs=pairs, missing="available", **options)
        results = results.fit(n_jobs=1)
        shared = results.support.intersection(rival.index)
        agree = np.sign(results.params[shared]) == np.sign(rival[shared])
        rows.append([len(results.support), len(rival), agree.mean()])
    table = pd.DataFrame(rows, columns=["found", "limma", "signs"])
    return {**table.mean(), **(table.iloc[:, :2] > 0).mean().add_suffix("_any")}


def read(data, name):
    table = pd.read_csv(data / "studies" / f"{name}_counts.csv.gz", index_col=0).T
    sheet = pd.read_csv(data / "studies" / f"{name}_samples.csv", index_col=0)
    return table.loc[sheet.index], sheet


def thinned(table, y, share, rng):
    counts = rng.binomial(table, np.where(y, share, 1)[:, None])
    return pd.DataFrame(counts, table.index, table.columns)


def strains(data, rngs):
    table, sheet = read(data, "yeast")
    both = [rows for _, rows in table.groupby(sheet["strain"])]
    for n in (3, 6):
        tables = [pd.concat(s.sample(n, random_state=r) for s in both) for r in rngs]
        yield f"yeast, {n} a group", beside_limma(tables, np.repeat([0, 1], n))


def within_strains(data, rngs):
    table, sheet = read(data, "yeast")
    both = [rows for _, rows in table.groupby(sheet["strain"])]
    for n, share in [(3, 1), (3, 0.3), (6, 1), (6, 0.3), (12, 0.7)]:
        y = np.repeat([0, 1], n)
        tables = [
            thinned(both[k % 2].sample(2 * n, random_state=rng), y, share, rng)
            for k, rng in enumerate(rngs)
        ]
        yield f"one strain, {n} a group, thinned to {share}", beside_limma(tables, y)


def published(data, _):
    table, sheet = read(data, "airway")
    y, lines = (sheet[name].to_numpy() for name in ("dex", "celltype"))
    yield "airway", beside_limma([table], y, lines)
    table = pd.read_csv(data / "raw" / "Mov10_full_counts.txt", sep="\t", index_col=0).T
    rows = pd.concat(table.filter(like=name, axis=0) for name in ("Irrel", "oe"))
    yield "Mov10", beside_limma([rows], np.repeat([0, 1], 3))
    table = pd.read_csv(data / "studies" / "ubilength_proteins.csv.gz", index_col=0)
    for name in ("Ubi1", "Ubi4", "Ubi6"):
        rows, y = table.loc[["Ctrl", name]].reset_index(drop=True), np.repeat([0, 1], 3)
        yield f"ubilength, {name}", beside_limma([rows], y, method="plain")


def throat(data, rngs):
    table = read(data, "throat")[0]
    for normalize in (None, "clr"):
        alarms = []
        for rng in rngs:
            y = rng.permutation(len(table)) % 2
            model = ds.DiffMeans(y, thinned(table, y, 0.25, rng), normalize=normalize)
            alarms.append(len(model.fit(n_jobs=1).support) > 0)
        yield f"throat, thinned, {normalize}", {"found_any": np.mean(alarms)}


STUDIES = {f.__name__: f for f in (strains, within_strains, published, throat)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("studies", nargs="*", help=f"any of {', '.join(STUDIES)}")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.runs)
    for study in options.studies or STUDIES:
        generators = list(map(np.random.default_rng, seeds))
        for name, row in STUDIES[study](options.data, generators):
            numbers = "  ".join(f"{key} {value:.4g}" for key, value in row.items())
            print(f"{name:42} {numbers}", flush=True)
