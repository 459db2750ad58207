"""The classifiers that studies and stored models refer to by name. Each is imported when first used."""

from pkgutil import resolve_name

from fleetrisk.errors import FleetriskError
from fleetrisk.models.learner import Learner

GUESS = "class_shares"

# Bundles store these names, so a name never changes its meaning.
LEARNERS = {
    GUESS: "fleetrisk.models.class_shares:ClassShares",
    "ordered_logit": "fleetrisk.models.ridge_logit:RidgeOrderedLogit",
    "lightgbm": "fleetrisk.models.boosting:LightGBM",
}


def learner_named(name: str) -> type[Learner]:
    if name not in LEARNERS:
        raise FleetriskError(f"this release has no model named {name}: it knows {', '.join(LEARNERS)}")
    return resolve_name(LEARNERS[name])
