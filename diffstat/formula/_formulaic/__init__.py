"""Parse formulas and encode terms. Only this package knows formulaic's internals."""

from diffstat.formula._formulaic.encoding import Part
from diffstat.formula._formulaic.parsing import Side, parse
from diffstat.formula._formulaic.sources import Source

__all__ = ["Part", "Side", "Source", "parse"]
