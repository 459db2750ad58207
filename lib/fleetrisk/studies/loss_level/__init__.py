"""How costly a crash is, given that one happens: a model to score with, and effects to explain with."""

from fleetrisk.studies.loss_level.recipe import run
from fleetrisk.studies.loss_level.sweep import adopt_wgan

__all__ = ["adopt_wgan", "run"]
