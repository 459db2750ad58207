"""Samplers that make synthetic rows of the rarer levels."""

from typing import TYPE_CHECKING

from fleetrisk.lazy import lazy_exports

if TYPE_CHECKING:
    from fleetrisk.balance.wgan.sampler import WGANSampler

__all__ = ["WGANSampler"]
__getattr__ = lazy_exports(__name__, {"WGANSampler": ".wgan.sampler"})
