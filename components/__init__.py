"""Thin adapters to TFX: one file for each component."""
