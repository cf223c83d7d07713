"""Failures that the command line reports in plain words, with no traceback."""

REFUSED_BY_GATE = 3
"""The exit status of a run whose model was trained and not blessed."""
NOT_TRAINABLE = 3
"""That of `check`, where the files are sound but `run` would refuse them."""


class ShelfsightError(Exception):
    """Something outside the user's input went wrong, such as a full disk."""

    exit_status = 1


class InputError(ShelfsightError):
    """A file or an option is wrong. The message names it."""

    exit_status = 2
