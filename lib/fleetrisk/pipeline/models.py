"""The registry, for a config's study."""

from fleetrisk import registry
from fleetrisk.config import Config
from fleetrisk.config.study import Study
from fleetrisk.errors import InputError
from fleetrisk.store import Lake, Run, last_build


def study_of(config: Config) -> Study:
    if config.study is None:
        raise InputError("the config has no study: add one, such as `study: {kind: loss_level}`")
    return config.study


def feature_fingerprint(build: Run) -> str:
    """Empty where the build defines no features, as for a query on other tables."""
    return build.facts.get("features", {}).get("fingerprint", "")


def list_models(config: Config) -> list[registry.ModelRecord]:
    """Oldest first."""
    return registry.models(Lake(config.lake), study_of(config).name)


def promote(config: Config, version: int) -> registry.ModelRecord:
    study, lake = study_of(config), Lake(config.lake)
    with lake.locked():
        return registry.promote(lake, study.name, version, feature_fingerprint(last_build(lake)))


def rollback(config: Config) -> registry.ModelRecord:
    """Returns the model that is back in use."""
    study, lake = study_of(config), Lake(config.lake)
    with lake.locked():
        return registry.rollback(lake, study.name, feature_fingerprint(last_build(lake)))
