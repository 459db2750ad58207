"""What went wrong in a fit that still has something to say."""

import warnings
from typing import NamedTuple


class FitWarning(UserWarning):
    """Part of a fit cannot be trusted. The same text is in the estimator's `problems_`."""


class Problem(NamedTuple):
    kind: str
    message: str


def announce(problems: list[Problem]) -> None:
    for problem in problems:
        warnings.warn(problem.message, FitWarning, stacklevel=3)


def quietly() -> warnings.catch_warnings:
    """For callers that read `problems_` instead, as a study does for its report."""
    return warnings.catch_warnings(action="ignore", category=FitWarning)
