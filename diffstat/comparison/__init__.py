"""The generative and discriminative routes, side by side on the user's data."""

from diffstat.comparison.results import Comparison
from diffstat.comparison.routes import ROUTES, Route
from diffstat.comparison.run import compare

__all__ = ["ROUTES", "Comparison", "Route", "compare"]
