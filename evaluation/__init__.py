"""Judges a model: scoring, the gate and the report. Imports no TensorFlow."""
