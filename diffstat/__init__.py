"""What differs between these groups, and was there enough data to tell?

Examples
--------
>>> import diffstat as ds
>>> import diffstat.formula.api as dsf
>>> results = dsf.diffmeans("group ~ .", ds.datasets.load("wdbc")).fit()
>>> "mean radius" in results.support
True
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from diffstat._version import __version__ as __version__

if TYPE_CHECKING:
    from diffstat import datasets as datasets
    from diffstat import diagnostics as diagnostics
    from diffstat import simulate as simulate
    from diffstat.comparison import compare as compare
    from diffstat.models.logit import DiffLogit as DiffLogit
    from diffstat.models.means import DiffMeans as DiffMeans
    from diffstat.models.network import DiffNetwork as DiffNetwork
    from diffstat.reading import read_table as read_table
    from diffstat.results.loading import load as load
    from diffstat.solvers.conformance import check_solver as check_solver
    from diffstat.solvers.contract import Solver as Solver
    from diffstat.solvers.glasso import graphical_lasso as graphical_lasso
    from diffstat.solvers.glasso import graphical_lasso_path as graphical_lasso_path
    from diffstat.solvers.logistic import logistic_lasso_path as logistic_lasso_path
    from diffstat.solvers.registry import register_solver as register_solver

# Names load on first use, so that `diffstat --help` need not wait for NumPy.
_HOMES = {
    "DiffLogit": "models.logit",
    "DiffMeans": "models.means",
    "DiffNetwork": "models.network",
    "Solver": "solvers.contract",
    "check_solver": "solvers.conformance",
    "compare": "comparison",
    "graphical_lasso": "solvers.glasso",
    "graphical_lasso_path": "solvers.glasso",
    "load": "results.loading",
    "logistic_lasso_path": "solvers.logistic",
    "read_table": "reading",
    "register_solver": "solvers.registry",
}
__all__ = sorted([*_HOMES, "datasets", "diagnostics", "simulate"])


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'diffstat' has no attribute {name!r}")
    module = import_module(f"diffstat.{_HOMES.get(name, name)}")
    globals()[name] = getattr(module, name) if name in _HOMES else module
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
