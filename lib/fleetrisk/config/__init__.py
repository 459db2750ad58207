"""Typed, validated YAML."""

from fleetrisk.config.load import load_config
from fleetrisk.config.project import Config

__all__ = ["Config", "load_config"]
