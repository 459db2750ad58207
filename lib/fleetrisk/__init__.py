"""Which vehicles of a fleet are heading for costly crashes, and why."""

from typing import TYPE_CHECKING

from fleetrisk.lazy import lazy_exports

if TYPE_CHECKING:
    from fleetrisk.config import load_config
    from fleetrisk.intake.check import check
    from fleetrisk.intake.init import init
    from fleetrisk.lake.build import build
    from fleetrisk.lake.score import score
    from fleetrisk.output.export import export
    from fleetrisk.pipeline.predict import predict
    from fleetrisk.pipeline.reporting import write_report
    from fleetrisk.pipeline.train import train

__all__ = ["build", "check", "export", "init", "load_config", "predict", "score", "train", "write_report"]
__getattr__ = lazy_exports(
    __name__,
    {
        "build": ".lake.build",
        "check": ".intake.check",
        "export": ".output.export",
        "init": ".intake.init",
        "load_config": ".config",
        "predict": ".pipeline.predict",
        "score": ".lake.score",
        "train": ".pipeline.train",
        "write_report": ".pipeline.reporting",
    },
)
