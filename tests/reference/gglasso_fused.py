"""Writes gglasso_fused.csv. Run it in this folder, with gglasso 0.3.1 installed."""

import numpy as np
import pandas as pd
from gglasso.solver.admm_solver import ADMM_MGL

rng = np.random.default_rng(0)
p, tables = 8, []


def record(case, name, pair, network_alpha=np.nan, alpha=np.nan):
    keys = {"case": case, "name": name, "network_alpha": network_alpha, "alpha": alpha}
    tables.append(pd.DataFrame(pair.reshape(2 * p, p)).assign(**keys))


for case, n in [("tall", 40), ("singular", 6)]:
    mixing = np.eye(p) + 0.4 * rng.standard_normal((p, p))
    S = np.array([np.cov((X @ mixing).T) for X in rng.standard_normal((2, n, p))])
    record(case, "S", S)
    for network_alpha, alpha in [(0.15, 0.2), (0.1, 0.01), (0.02, 0.05)]:
        # gglasso adds the two likelihoods where diffstat averages them.
        fit, info = ADMM_MGL(
            S, 2 * network_alpha, 2 * alpha, "FGL", np.array([np.eye(p)] * 2),
            tol=1e-12, rtol=1e-12, max_iter=10**5,
        )  # fmt: skip
        assert info["status"] == "optimal"
        record(case, "T", fit["Theta"], network_alpha, alpha)
pd.concat(tables).to_csv("gglasso_fused.csv", index=False, float_format="%.12g")
