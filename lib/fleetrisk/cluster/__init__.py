"""All Ray code."""

from fleetrisk.cluster.session import ray_map

__all__ = ["ray_map"]
