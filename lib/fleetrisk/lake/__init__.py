"""All Spark code: the build and the scoring job."""
