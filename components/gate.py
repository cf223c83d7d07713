"""The gate's two rules, as numbers. Imports no TensorFlow."""

DEFAULT_MIN_MAP = 0.3
"""An untrained or diverged model scores near 0, and an honest one from 80 photos 0.5 to 0.7."""

DEFAULT_TOLERANCE = 0.02
"""How far map50 may fall below the served model's, on the classes that it knows."""
