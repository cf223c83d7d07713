"""Keeps Beam on this machine."""

from apache_beam.options.pipeline_options import StandardOptions


def use_local_runner() -> None:
    """Beam's default runner, Prism, is a download. Pipelines that name no runner now need none."""
    StandardOptions.DEFAULT_RUNNER = "FnApiRunner"
