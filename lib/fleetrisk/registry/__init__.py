"""Model bundles, the results that justify them, and which model is in use."""

from fleetrisk.registry.bundle import Bundle
from fleetrisk.registry.records import ModelRecord, history, load, models, promote, promoted, register, rollback

__all__ = ["Bundle", "ModelRecord", "history", "load", "models", "promote", "promoted", "register", "rollback"]
