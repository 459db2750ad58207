"""The `study` section, with a module for each kind."""

from typing import Annotated

from pydantic import Field

from fleetrisk.config.study.classifiers import Classifiers
from fleetrisk.config.study.common import Study, Validated
from fleetrisk.config.study.factors import Factors
from fleetrisk.config.study.hierarchical import Hierarchical
from fleetrisk.config.study.loss_level import LossLevel
from fleetrisk.config.study.moderation import Moderation

AnyStudy = Annotated[LossLevel | Classifiers | Hierarchical | Factors | Moderation, Field(discriminator="kind")]

__all__ = ["AnyStudy", "Classifiers", "Factors", "Hierarchical", "LossLevel", "Moderation", "Study", "Validated"]
