"""diffstat's solvers and models as scikit-learn estimators."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ModuleNotFoundError(
        "diffstat.sklearn needs scikit-learn: pip install 'diffstat[sklearn]'",
        name="sklearn",
    )

from diffstat.sklearn.covariance import GraphicalLasso, GraphicalLassoCV
from diffstat.sklearn.supervised import DiffClassifier, DiffSelector

__all__ = ["DiffClassifier", "DiffSelector", "GraphicalLasso", "GraphicalLassoCV"]
