"""Which vehicles of a fleet are heading for costly crashes, and why."""
