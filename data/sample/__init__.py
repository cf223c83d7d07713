"""Generated scenes of eight product classes, for the demo and the tests."""

from shelfsight.data.sample.folder import write_sample

__all__ = ["write_sample"]
