"""Failures that users are meant to read. The command line shows them as messages, without a traceback."""


class FleetriskError(Exception):
    """Something outside the user's files stopped the job, such as a missing prerequisite."""

    exit_status = 1


class InputError(FleetriskError, ValueError):
    """The config or the data is at fault. The message says where, and what mends it."""

    exit_status = 2
