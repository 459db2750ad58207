"""The Bayesian generalized ordered probit, with its group effect integrated out."""
