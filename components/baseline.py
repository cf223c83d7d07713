"""Hands the served model to the Evaluator. TFX's own resolver finds the last blessed one."""

import hashlib
from pathlib import Path
from typing import Any

from tfx import types
from tfx.dsl.components.base import base_component, base_executor, executor_spec
from tfx.types.component_spec import ChannelParameter, ExecutionParameter
from tfx.types.standard_artifacts import Model
from tfx.utils import path_utils

from shelfsight.storage.files import copy
from shelfsight.storage.paths import place
from shelfsight.storage.version import ModelVersion
from shelfsight.storage.workdir import Workdir
from shelfsight.support.digests import file_digest, source_digest
from shelfsight.support.errors import InputError

Artifacts = dict[str, list[types.Artifact]]


class BaselineSpec(types.ComponentSpec):
    PARAMETERS = {
        "folder": ExecutionParameter(type=str, optional=True),
        "digest": ExecutionParameter(type=str, optional=True),
        "code": ExecutionParameter(type=str),
    }
    INPUTS: dict[str, ChannelParameter] = {}
    OUTPUTS = {"model": ChannelParameter(type=Model)}


class Executor(base_executor.BaseExecutor):
    def Do(self, inputs: Artifacts, outputs: Artifacts, properties: dict[str, Any]) -> None:
        if not properties.get("folder"):
            outputs["model"].clear()
            return
        [model], folder = outputs["model"], place(properties["folder"])
        # A copy, because a rollback may move the version while the run goes on.
        copy(folder, place(path_utils.serving_model_dir(model.uri)))
        model.set_int_custom_property("version", int(folder.name))


class Baseline(base_component.BaseComponent):
    """Its output `model` holds that version, or nothing if there is none."""

    SPEC_CLASS = BaselineSpec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)

    def __init__(self, workdir: Workdir, name: str, version: int | None) -> None:
        source = {"code": source_digest("components/baseline.py")}
        if version is not None:
            folder = workdir.model_dir(name) / str(version)
            source |= {"folder": str(folder), "digest": _model_digest(folder)}
        super().__init__(BaselineSpec(model=types.Channel(type=Model), **source))


def _model_digest(folder: Path) -> str:
    """Tells two models apart that had the same number, as after models/ was replaced."""
    try:
        files = (ModelVersion(folder).graph_file, ModelVersion(folder).variables_index)
        return hashlib.sha256("".join(map(file_digest, files)).encode()).hexdigest()
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(
            f"The served version is no whole model: {error.filename} is missing. "
            "Withdraw it with `shelfsight rollback`, or remove its folder."
        ) from error
