"""A synthetic fleet whose trips and risk effects are known."""

from typing import TYPE_CHECKING

from fleetrisk.lazy import lazy_exports

if TYPE_CHECKING:
    from fleetrisk.simulate.simulation import Simulation, simulate

__all__ = ["Simulation", "simulate"]
__getattr__ = lazy_exports(__name__, dict.fromkeys(__all__, ".simulation"))
