"""A run: its configuration, its DAG, running it locally, and its history."""

from typing import Any

__all__ = ["create_pipeline", "run_pipeline"]


def __getattr__(name: str) -> Any:
    """These two import much, and the command line's start must not wait for that."""
    if name not in __all__:
        raise AttributeError(name)
    from shelfsight.pipeline import api

    return getattr(api, name)
