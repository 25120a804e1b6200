"""The data of an analysis, and how its rows may be exchanged."""

from diffstat.study.exchange import Exchange
from diffstat.study.study import Study

__all__ = ["Exchange", "Study"]
