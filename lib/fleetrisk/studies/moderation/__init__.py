"""Whether a region's make-up changes the effect of a road, or of driving, on severity."""

from fleetrisk.studies.moderation.recipe import run

__all__ = ["run"]
