"""Write the fixtures of the current format, and the values that they must give.

Files that exist stand for users' old files, so it keeps them. While a format is not yet
released, ``--replace`` writes its files again. It never touches an earlier format's.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import diffstat.formula.api as dsf
from diffstat.storage.header import VERSION

FORMULA = "arm ~ a + log(b) + scale(c) + poly(d, 2) | bs(age, df=4) + C(site, Sum)"
NEW_ROWS = pd.DataFrame(
    {
        "a": [0.5, -1.0, 0.1],
        "b": [1.5, 0.7, 2.0],
        "c": [0.2, -0.4, 1.1],
        "d": [-0.3, 0.8, 0.0],
        "age": [45.0, 52.0, 38.0],
        "site": ["north", "south", "west"],
    }
)


def study(n=120):
    rng = np.random.default_rng(0)
    treated = np.arange(n) % 2
    a, b, c, d = rng.standard_normal((4, n))
    return pd.DataFrame(
        {
            "arm": np.where(treated, "treated", "control"),
            "a": a + treated,
            "b": np.exp(b),
            "c": c + 1.5 * a * treated,
            "d": d,
            "age": rng.uniform(20, 70, n),
            "site": rng.choice(["north", "south", "west"], n),
        }
    )


def values(results):
    found = {
        "support": [str(label) for label in results.support],
        "table": results.summary_frame().to_numpy(float).ravel().tolist(),
        "predictions": results.predict(NEW_ROWS).tolist(),
        "diagnostics": [
            results.diagnostics.rate.ratio,
            results.diagnostics.theory.kappa,
            results.detectable_difference(),
        ],
    }
    if hasattr(results, "global_test"):
        found["global_test"] = list(results.global_test())
    return found


if __name__ == "__main__":
    data, plain = study(), "arm ~ a + b + c | site"
    fits = {
        "network": dsf.diffnetwork(plain, data).fit(n_permutations=99),
        "direct": dsf.diffnetwork(plain, data, target="precision").fit_regularized(
            method="logistic"
        ),
        "logit": dsf.difflogit(FORMULA, data).fit_regularized(alpha=0.01),
        "means": dsf.diffmeans("arm ~ a * site + c", data).stability_selection(),
    }
    for name, results in fits.items():
        path = Path(__file__).with_name(f"format{VERSION}_{name}.diffstat")
        if "--replace" in sys.argv or not path.exists():
            results.save(path)
            frozen = json.dumps(values(results), indent=1)
            path.with_suffix(".json").write_text(frozen + "\n")
