"""Shelfsight: from a folder of labelled photos to an object detector in production."""

__version__ = "0.3.0"
