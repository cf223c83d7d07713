"""The gate's two rules, as numbers. Imports no TensorFlow."""

DEFAULT_MIN_MAP = 0.4
"""A barely trained model can score over 0.3, and an honest one from 80 photos 0.5 to 0.7."""

DEFAULT_TOLERANCE = 0.02
"""How far map50 may fall below the served model's, on the classes that it knows."""
