"""adelie at its defaults on the given penalties, with early exit off."""

import sys
from pathlib import Path

import adelie
import numpy as np
from scipy import sparse
from timing import timed

folder = Path(sys.argv[1])
values, y, alphas = (np.fromfile(folder / name) for name in ("X", "y", "alphas"))
if (folder / "indptr").exists():
    indices, indptr = (
        np.fromfile(folder / name).astype(np.int32) for name in ("indices", "indptr")
    )
    shape = (len(y), len(indptr) - 1)
    X = adelie.matrix.sparse(sparse.csc_matrix((values, indices, indptr), shape))
else:
    X = values.reshape((len(y), -1), order="F")

seconds, fit = timed(
    lambda: adelie.grpnet(
        X,
        adelie.glm.binomial(y),
        lmda_path=alphas,
        early_exit=False,
        progress_bar=False,
    )
)
np.array(seconds).tofile(folder / "seconds")
np.column_stack([fit.intercepts, fit.betas.toarray()]).tofile(folder / "answer")
