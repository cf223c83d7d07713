"""Average precision and the mistakes behind it, in NumPy alone."""

from shelfsight.evaluation.scoring.scoreboard import Scoreboard

__all__ = ["Scoreboard"]
