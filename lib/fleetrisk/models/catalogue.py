"""The classifiers that studies and stored models refer to by name. Each is imported when first used."""

from pkgutil import resolve_name
from typing import NamedTuple

from fleetrisk.errors import FleetriskError
from fleetrisk.models.learner import Learner

GUESS = "class_shares"


class Entry(NamedTuple):
    title: str
    location: str


# Bundles store these names, so a name never changes its meaning.
LEARNERS = {
    GUESS: Entry("class-share guess", "fleetrisk.models.class_shares:ClassShares"),
    "ordered_logit": Entry("ordered logit", "fleetrisk.models.ridge_logit:RidgeOrderedLogit"),
    "lightgbm": Entry("LightGBM", "fleetrisk.models.boosting:LightGBM"),
}


def learner_named(name: str) -> type[Learner]:
    if name not in LEARNERS:
        raise FleetriskError(f"this release has no model named {name}: it knows {', '.join(LEARNERS)}")
    return resolve_name(LEARNERS[name].location)


def title_of(name: str) -> str:
    return LEARNERS[name].title if name in LEARNERS else name
