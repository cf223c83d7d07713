"""Detectors, the parts that they are made of, and their weights."""
