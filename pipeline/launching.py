"""What the local runner and Kubeflow's steps do alike to launch a pipeline's components."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shelfsight.pipeline.config.run_config import RunConfig
from shelfsight.storage.files import appendable_on_disk
from shelfsight.support.logs import log_to

if TYPE_CHECKING:
    from shelfsight.pipeline.dag import RunPipeline


def compile_pipeline(pipeline: "RunPipeline") -> Any:
    """The pipeline in the form that launchers take, with the run's id put in."""
    from tfx.dsl.compiler import compiler, constants
    from tfx.orchestration.portable.runtime_parameter_utils import substitute_runtime_parameter

    compiled, run_id = compiler.Compiler().compile(pipeline), pipeline.plan.config.run_id
    substitute_runtime_parameter(compiled, {constants.PIPELINE_RUN_ID_PARAMETER_NAME: run_id})
    return compiled


@contextmanager
def run_log(config: RunConfig) -> Iterator[None]:
    with appendable_on_disk(config.log) as file, log_to(file):
        yield


@contextmanager
def inside_workdir(config: RunConfig) -> Iterator[None]:
    """Where TFX is given relative paths, they start at the work folder."""
    before = Path.cwd()
    os.chdir(before if config.tfx_workdir == config.workdir else config.workdir.root)
    try:
        yield
    finally:
        os.chdir(before)
