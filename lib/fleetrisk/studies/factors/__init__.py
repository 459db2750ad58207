"""Which factors go with a severe outcome, in each stratum, by forests, a tree, a logit and an SVM."""

from fleetrisk.studies.factors.recipe import run

__all__ = ["run"]
