"""The registry, for a config's study."""

from typing import Any

from fleetrisk import registry
from fleetrisk.config import Config
from fleetrisk.config.study import Study
from fleetrisk.errors import InputError
from fleetrisk.store import Lake, last_build


def study_of(config: Config) -> Study:
    if config.study is None:
        raise InputError("the config has no study: add one, such as `study: {kind: loss_level}`")
    return config.study


def list_models(config: Config) -> list[registry.ModelRecord]:
    """Oldest first."""
    return registry.models(Lake(config.lake), study_of(config).name)


def history(config: Config) -> list[dict[str, Any]]:
    return registry.history(Lake(config.lake), study_of(config).name)


def standing(lake: Lake, model: registry.ModelRecord) -> str:
    in_use = registry.promoted(lake, model.study)
    if in_use is None or model.promoted:
        return f"Model {model.version} is in use: {model.promoted_because}."
    refused = model.challenge and not model.challenge["no_worse"] and f": {model.challenge['reason']}"
    return (
        f"Model {model.version} is registered, and model {in_use.version} stays in use{refused or ''}. "
        f"To switch, run `fleetrisk models CONFIG promote {model.version}`."
    )


def promote(config: Config, version: int) -> registry.ModelRecord:
    study, lake = study_of(config), Lake(config.lake)
    with lake.locked():
        return registry.promote(lake, study.name, version, last_build(lake))


def rollback(config: Config) -> registry.ModelRecord:
    """Returns the model that is back in use."""
    study, lake = study_of(config), Lake(config.lake)
    with lake.locked():
        return registry.rollback(lake, study.name, last_build(lake))
