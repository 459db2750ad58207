"""Samplers that make synthetic rows of the rarer levels."""
