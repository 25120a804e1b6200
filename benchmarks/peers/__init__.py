"""Run the peers, each in its own process, on the arrays that diffstat gets."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

HERE = Path(__file__).parent
INSTALLED = Path(os.environ.get("DIFFSTAT_PEERS", HERE.parents[1] / ".peers")).resolve()


def _run(program, script, **arrays):
    """Seconds and flat answer of one peer."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for key, values in arrays.items():
            np.asarray(values, dtype=float).ravel(order="F").tofile(folder / key)
        subprocess.run([program, script, folder], cwd=HERE, check=True)
        return np.fromfile(folder / "seconds")[0], np.fromfile(folder / "answer")


def glassofast(S, alphas, thr):
    """Seconds for the path, and the precision matrix at its end."""
    program = INSTALLED / "r/bin/Rscript"
    seconds, answer = _run(program, "glassofast.R", S=S, alphas=alphas, thr=thr)
    return seconds, answer.reshape(S.shape)


def _logistic(program, script, X, y, alphas):
    arrays = {"X": X}
    if sparse.issparse(X):
        arrays = {"X": X.data, "indices": X.indices, "indptr": X.indptr}
    seconds, answer = _run(program, script, y=y, alphas=alphas, **arrays)
    return seconds, answer.reshape(-1, X.shape[1] + 1)


def glmnet(X, y, alphas):
    """Seconds, and a row of intercept and coefficients per penalty."""
    return _logistic("Rscript", "glmnet.R", X, y, alphas)


def cv_glmnet(X, y, alphas):
    """Seconds, and the penalty of least deviance."""
    seconds, answer = _run("Rscript", "cv_glmnet.R", X=X, y=y, alphas=alphas)
    return seconds, answer[0]


def adelie(X, y, alphas):
    """Seconds, and a row of intercept and coefficients per penalty."""
    return _logistic(INSTALLED / "adelie/bin/python", "adelie_path.py", X, y, alphas)


def ebic_glassos(X, y):
    """Seconds for both groups' networks, in one permutation."""
    return _run(INSTALLED / "qgraph/bin/Rscript", "ebic_glasso.R", X=X, y=y)[0]


def voom(counts, y):
    """Seconds, and the adjusted p-values."""
    return _run("Rscript", "voom.R", X=counts, y=y)


def gglasso(S, network_alpha, alpha, target, limit):
    """Seconds to reach the target objective or to pass the limit, and both networks."""
    program = INSTALLED / "gglasso/bin/python"
    settings = [network_alpha, alpha, target, limit]
    seconds, answer = _run(program, "gglasso_fused.py", S=S, settings=settings)
    return seconds, answer.reshape(S.shape)
