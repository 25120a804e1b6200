"""Seeded two-group data whose true difference is known, and scores against it.

Examples
--------
>>> import diffstat as ds
>>> study = ds.simulate.means(100, 50, changes=3)
>>> results = ds.DiffMeans.from_formula("group ~ .", study.data).fit_regularized()
>>> float(study.score(results)["recall"])
1.0
"""

from diffstat.simulate.designs import means, network
from diffstat.simulate.graphs import GRAPHS
from diffstat.simulate.simulation import TARGETS, Simulation

__all__ = ["GRAPHS", "TARGETS", "Simulation", "means", "network"]
