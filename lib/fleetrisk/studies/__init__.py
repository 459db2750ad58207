"""One recipe per study kind. Each takes a sample, its config section and a `Map`, and returns plain tables."""

from fleetrisk.studies import classifiers, factors, hierarchical, loss_level, moderation
from fleetrisk.studies.outcome import Outcome, Recipe
from fleetrisk.studies.sample import Sample, draw_sample

RECIPES: dict[str, Recipe] = {
    "classifiers": classifiers.run,
    "factors": factors.run,
    "hierarchical": hierarchical.run,
    "loss_level": loss_level.run,
    "moderation": moderation.run,
}

__all__ = ["RECIPES", "Outcome", "Sample", "draw_sample"]
