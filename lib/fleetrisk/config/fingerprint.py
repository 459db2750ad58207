"""Short hashes that tell whether settings have changed."""

import hashlib
import json

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from fleetrisk.config.project import Config
from fleetrisk.config.study.moderation import roads_of


def fingerprint(*values: object) -> str:
    """A section's defaults are left out, so that a release with a new setting outdates nothing."""
    plain = [value.model_dump(exclude_defaults=True) if isinstance(value, BaseModel) else value for value in values]
    return hashlib.sha256(json.dumps(to_jsonable_python(plain), sort_keys=True).encode()).hexdigest()[:16]


def study_input_settings(config: Config) -> dict[str, str]:
    """For each table that a study may read, a fingerprint of the settings that make it."""
    shared = fingerprint(config.sources, config.rules, config.features, config.timezone)
    tables = {"claim_features": shared} if config.sources.claims else {}
    if config.study and config.study.query:
        roads = filter(None, [roads_of(config.study)])
        tables[f"study_input/{config.study.name}"] = fingerprint(shared, config.study.query, *roads)
    return tables
