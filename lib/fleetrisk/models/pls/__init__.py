"""Partial least squares path models, estimated from second moments so that resamples are refitted in batches."""
