"""Claims a year, and what a claim costs."""

from fleetrisk.models.frequency.costs import LevelCosts
from fleetrisk.models.frequency.model import FLAT, RateModel

__all__ = ["FLAT", "LevelCosts", "RateModel"]
