"""The generators that make a study's synthetic rows."""

from typing import Annotated

from pydantic import Field

from fleetrisk.config.base import Section

Widths = Annotated[list[Annotated[int, Field(ge=1, le=4096)]], Field(min_length=1, max_length=8)]


class Wgan(Section):
    noise: int = Field(100, ge=1, le=4096)
    generator: Widths = [128, 256]
    critic: Widths = [256, 128]
    batch_size: int = Field(64, ge=2, le=4096)
    critic_steps: int = Field(5, ge=1, le=20)
    """For each step of the generator."""
    learning_rate: float = Field(2e-3, gt=0, le=0.1)
    penalty: float = Field(3.0, gt=0, le=1000)
    """The weight of the gradient penalty."""
    max_steps: int = Field(600, ge=1, le=1_000_000)
    patience: int = Field(300, ge=1)
    """Steps without a gain in quality, after which a network stops."""
    min_nearest_ratio: float = Field(0.5, ge=0, le=1)
    """A network stops once its rows are this much nearer to real rows than those are to each other."""
    max_rows: int = Field(5000, ge=2)
    """Of a level, for a network to learn from. More are sampled."""
    trials: int = Field(3, ge=1, le=100)
    """Learning rates and penalties tried for each fold and level, starting with those above."""
    trial_share: float = Field(0.15, gt=0, le=1)
    """Of `max_steps`, for which a trial runs."""
    gpu_share: float = Field(0.5, ge=0, le=1)
    """Of a GPU, for each stack, where the cluster has any. 0 keeps to CPUs."""
    stack: int | None = Field(None, ge=1, le=1024)
    """The most networks trained as one computation. By default 4 on a CPU and 32 on a GPU."""
