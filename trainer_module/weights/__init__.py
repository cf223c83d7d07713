"""Weights as named arrays: those of ImageNet, and those of our own models. No TensorFlow."""
