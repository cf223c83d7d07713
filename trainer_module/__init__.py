"""Detectors, their training and their export."""
