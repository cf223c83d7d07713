"""The pipeline from Python, for those who extend it."""

from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from shelfsight.pipeline.config.loading import load_config
from shelfsight.pipeline.dag import RunPipeline, training_pipeline
from shelfsight.pipeline.extension import AddComponents, extension_in
from shelfsight.pipeline.history.records import RunRecord
from shelfsight.pipeline.local.runner import run_locally
from shelfsight.pipeline.plan import plan_run
from shelfsight.storage.workdir import DEFAULT_WORKDIR
from shelfsight.support.errors import InputError
from shelfsight.support.user_code import address_of, file_of


def create_pipeline(
    data: str | PathLike[str],
    workdir: str | PathLike[str] = DEFAULT_WORKDIR,
    *,
    components: AddComponents | None = None,
    run_fn: Callable[[Any], None] | None = None,
    detector: Callable[..., Any] | None = None,
    **options: Any,
) -> RunPipeline:
    """The TFX pipeline of `shelfsight run`, whose flags are the `options`, with `_` for `-`.

    `components` takes the stock components by ID and gives further ones. `run_fn` and `detector`
    take the place of ours, and must stand at the top of one .py file.
    """
    if detector:
        options["detector_name"] = address_of(detector).rpartition(":")[2]
    config = load_config(Path(data), Path(workdir), None, options)
    extension = extension_in(config.training)
    files = {extension.training_file, *map(file_of, filter(None, (run_fn, detector)))} - {None}
    if len(files) > 1:
        raise InputError("`run_fn` and `detector` must come from one file.")
    extension = replace(
        extension,
        components=components or extension.components,
        run_fn=address_of(run_fn) if run_fn else extension.run_fn,
        training_file=next(iter(files), None),
    )
    return training_pipeline(plan_run(config, extension))


def run_pipeline(pipeline: RunPipeline) -> RunRecord:
    """Runs it once on this machine, with the progress, cache and history of `shelfsight run`."""
    if pipeline.plan.config.run_dir.exists():
        raise InputError("This pipeline has been run. Call `create_pipeline` for each run.")
    return run_locally(pipeline.plan, lambda: pipeline)
