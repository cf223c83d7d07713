"""A run: its configuration, its DAG, running it locally, and its history."""

from typing import Any

from shelfsight.support.environment import set_local_defaults

__all__ = ["create_pipeline", "run_pipeline"]


def __getattr__(name: str) -> Any:
    """These two import much, and the command line's start must not wait for that."""
    if name not in __all__:
        raise AttributeError(name)
    set_local_defaults()
    from shelfsight.pipeline import api

    return getattr(api, name)
