"""The page and the summary that explain a run's verdict."""

from shelfsight.components.report.component import ModelReport, Report

__all__ = ["ModelReport", "Report"]
