"""A support vector machine with a Gaussian kernel. Its cost grows with the square of the rows, so it sees a sample."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from fleetrisk.models.learner import Rows, Settings
from fleetrisk.prepare.encoding import Inputs
from fleetrisk.prepare.stored import from_stored, to_stored

SAMPLE_ROWS = 2000
_ROWS_PER_BLOCK = 4096


@dataclass(frozen=True)
class SupportVectors:
    """`gamma` is a multiple of 1 / total variance, and `rows` is the size of the sample."""

    anchors: np.ndarray
    gamma: float
    machine: SVC
    link: LogisticRegression
    """From margins to probabilities."""
    settings: Settings

    @classmethod
    def fit(cls, rows: Rows, settings: Settings, seed: int, holdout: Rows | None = None) -> Self:
        settings = {"C": 1.0, "gamma": 0.3, "rows": SAMPLE_ROWS} | settings
        if len(rows) > settings["rows"]:
            # The commonest levels give up rows first, and weights restore the shares.
            rows = rows.sample(_even_cut(rows.counts, settings["rows"]), seed).weighted_to(rows.shares)
        anchors = np.ascontiguousarray(rows.inputs.design)
        gamma = settings["gamma"] / (float(anchors.var(axis=0).sum()) or 1)
        # BLAS computes the kernel many times faster than libsvm does.
        kernel = rbf_kernel(anchors, gamma=gamma).astype(float)
        others = {name: value for name, value in settings.items() if name not in ("gamma", "rows")}
        machine = SVC(kernel="precomputed", decision_function_shape="ovo", **others)
        margins = machine.fit(kernel, rows.target, rows.weights).decision_function(kernel).reshape(len(rows), -1)
        link = LogisticRegression(max_iter=300).fit(margins, rows.target, rows.weights)
        return cls(anchors, gamma, machine, link, settings)

    def predict_proba(self, inputs: Inputs) -> np.ndarray:
        blocks = (inputs.design[start : start + _ROWS_PER_BLOCK] for start in range(0, len(inputs), _ROWS_PER_BLOCK))
        margins = [self.machine.decision_function(rbf_kernel(block, self.anchors, self.gamma)) for block in blocks]
        return self.link.predict_proba(np.concatenate(margins).reshape(len(inputs), -1))

    def to_dict(self) -> dict[str, Any]:
        return {"parts": to_stored([self.anchors, self.gamma, self.machine, self.link]), "settings": self.settings}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        anchors, gamma, machine, link = from_stored(stored["parts"])
        return cls(anchors, gamma, machine, link, stored["settings"])


def _even_cut(counts: np.ndarray, total: int) -> np.ndarray:
    """The counts, cut to one ceiling so that they sum to at most `total`."""
    ceilings = np.arange(1, total + 1)
    return counts.clip(max=ceilings[np.minimum(counts, ceilings[:, None]).sum(axis=1) <= total].max(initial=1))
