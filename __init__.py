"""Shelfsight: from a folder of labelled photos to an object detector in production."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Sequence
    from os import PathLike

    from shelfsight.pipeline.history.records import RunRecord
    from shelfsight.serving.local import Model

__version__ = "0.3.0"
__all__ = ["load", "run"]


def load(path: "str | PathLike[str]" = "shelfsight-runs", name: str | None = None) -> "Model":
    """The model in a work folder, a model's folder or a version's, ready to `detect`.

    `name` chooses among the models of a work folder.
    """
    from shelfsight.serving.local import Model

    return Model(path, name)


def run(
    data: "str | PathLike[str] | Sequence[str | PathLike[str]]",
    workdir: "str | PathLike[str]" = "shelfsight-runs",
    **options: Any,
) -> "RunRecord":
    """Does what `shelfsight run` does. Its flags are the `options`, with `_` for `-`.

    A model that the gate refuses raises nothing: look at the record's `blessed`.
    """
    from shelfsight.support.environment import set_local_defaults

    set_local_defaults()
    from pathlib import Path

    from shelfsight.pipeline.config.loading import load_config
    from shelfsight.pipeline.local.runner import run_locally
    from shelfsight.pipeline.plan import plan_run

    file = options.pop("config", None)
    given = {name: value for name, value in options.items() if value is not None}
    return run_locally(plan_run(load_config(data, Path(workdir), file and Path(file), given)))
