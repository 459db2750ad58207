"""Claim frequency and expected loss, tested forward in time; and whether a new recipe may replace the one in use."""
