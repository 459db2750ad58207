"""Turns OrdinalRegression's options into a threshold form and a kind of standard error, or refuses them."""

from dataclasses import replace
from typing import Any

import numpy as np

from fleetrisk.errors import InputError
from fleetrisk.models.ordinal.inference import Errors
from fleetrisk.models.ordinal.problems import Problem
from fleetrisk.models.ordinal.sample import Sample
from fleetrisk.models.ordinal.thresholds import LinearCuts


def starting_form(sample: Sample, usable: tuple[int, ...], nonparallel: Any) -> LinearCuts:
    form = LinearCuts(sample.cuts, len(sample.design.terms), usable)
    keyword = nonparallel if isinstance(nonparallel, str | bool | None) else "columns"
    if keyword in (None, False, "auto"):
        return form
    free = list(usable) if keyword in (True, "all") else sample.design.columns_of(nonparallel, "nonparallel")
    return form.freeing(free) if sample.cuts > 1 else form


def _varies_within_groups(sample: Sample, values: np.ndarray) -> bool:
    return sample.group is not None and not np.allclose(values, values[sample.starts[sample.group]], rtol=1e-9, atol=0)


def check_groups(sample: Sample, survey: bool) -> None:
    if sample.group is None:
        return
    if len(sample.group_labels) < 2:
        raise InputError("groups has one value only, and a variance between groups needs two. Fit without groups.")
    repeated = not survey and sample.weights is not None and sample.weights.max() >= 2
    if len(sample.group_labels) == len(sample) and not repeated:
        raise InputError(
            "Every group has one row, so a group effect cannot be told from a row's own error. Fit without groups."
        )
    if survey and sample.weights is not None and _varies_within_groups(sample, sample.weights):
        raise InputError(
            "Survey weights differ within groups, and a random intercept needs one weight per group. "
            "Give each group's rows its own sampling weight, or pass the groups as clusters instead."
        )


def choose_errors(sample: Sample, cov_type: str, survey: bool, clusters: Any) -> Errors:
    if cov_type == "model" and survey:
        raise InputError("Survey weights need sandwich errors, so cov_type cannot be 'model'. Leave it at 'auto'.")
    if clusters is None:
        if cov_type == "cluster":
            raise InputError("cov_type is 'cluster', but fit was given no clusters. Pass clusters=, a label per row.")
        errors = Errors(survey or cov_type == "robust", survey)
        # With a random intercept the independent units are the groups, which may be few.
        return replace(errors, cluster=sample.group) if errors.sandwich else errors
    if cov_type not in ("auto", "cluster"):
        raise InputError(f"clusters were given, but cov_type is {cov_type!r}. Leave it at 'auto'.")
    cluster, labels = sample.coded(clusters, "clusters")
    if len(labels) < 2:
        raise InputError("clusters has one value only, and clustered errors need at least two.")
    if _varies_within_groups(sample, cluster):
        raise InputError("Some groups span several clusters. Each group must lie within one cluster.")
    return Errors(True, survey, cluster)


def undeclared_weights(sample: Sample) -> list[Problem]:
    if sample.weights is None or not (sample.weights % 1).any():
        return []
    message = (
        "sample_weight has fractions but is taken as counts of rows. If these are sampling weights, the standard "
        "errors are wrong: set weight_type='survey'. If they are counts, set weight_type='frequency'."
    )
    return [Problem("weights", message)]
