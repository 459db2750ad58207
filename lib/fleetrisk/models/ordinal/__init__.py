"""Cumulative link models by maximum likelihood, and the parts that the Bayesian model shares with them."""
