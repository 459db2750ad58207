"""The Bayesian generalized ordered probit, with its group effect integrated out."""

VARIANTS = {
    "none": "no crash effect",
    "thresholds": "a crash effect on the thresholds",
    "propensity": "a crash effect on the propensity",
}
"""Where a study may put the group effect, as its reader is told."""
