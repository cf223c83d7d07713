"""Adds a recognizer to a trained detector, or makes a classifier. No gradient is taken."""
