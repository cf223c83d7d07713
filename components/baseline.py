"""Hands the served model to the Evaluator. TFX's own resolver finds the last blessed one."""

import hashlib
from typing import Any

from tfx import types
from tfx.dsl.components.base import base_component, base_driver, base_executor, executor_spec
from tfx.orchestration.portable import data_types
from tfx.orchestration.portable.base_driver import BaseDriver
from tfx.proto.orchestration.driver_output_pb2 import DriverOutput
from tfx.types.component_spec import ChannelParameter, ExecutionParameter
from tfx.types.standard_artifacts import Model
from tfx.utils import path_utils

from shelfsight.storage.files import copy
from shelfsight.storage.model_locks import versions_lock
from shelfsight.storage.paths import place
from shelfsight.storage.push import choose_baseline
from shelfsight.storage.version import ModelVersion
from shelfsight.storage.workdir import Workdir
from shelfsight.support.digests import file_digest, source_digest

Artifacts = dict[str, list[types.Artifact]]


class BaselineSpec(types.ComponentSpec):
    PARAMETERS = {
        key: ExecutionParameter(type=str) for key in ("workdir", "model_name", "recipe", "code")
    }
    INPUTS: dict[str, ChannelParameter] = {}
    OUTPUTS = {"model": ChannelParameter(type=Model)}


class Driver(base_driver.BaseDriver, BaseDriver):
    """Runs before the cache is asked, so that a rollback during the training counts.

    A component wants the first base class, and the launcher the second.
    """

    def run(self, execution_info: data_types.ExecutionInfo) -> DriverOutput:
        given, output = execution_info.exec_properties, DriverOutput()
        workdir, name = Workdir(place(given["workdir"])), given["model_name"]
        output.exec_properties["recipe"].string_value = ""  # It has no part in the cache's key.
        with versions_lock(workdir, name):
            if (number := choose_baseline(workdir, name, given["recipe"])) is not None:
                version = ModelVersion(workdir.model_dir(name) / str(number))
                output.exec_properties["version"].int_value = number
                output.exec_properties["digest"].string_value = _digest(version)
        return output


class Executor(base_executor.BaseExecutor):
    def Do(self, inputs: Artifacts, outputs: Artifacts, properties: dict[str, Any]) -> None:
        if "version" not in properties:
            outputs["model"].clear()
            return
        [model], name, number = outputs["model"], properties["model_name"], properties["version"]
        workdir = Workdir(place(properties["workdir"]))
        # A copy, because a rollback may move the version while the run goes on.
        with versions_lock(workdir, name):
            folder = workdir.find_version(name, number) or workdir.model_dir(name) / str(number)
            copy(folder, place(path_utils.serving_model_dir(model.uri)))
        model.set_int_custom_property("version", number)


class Baseline(base_component.BaseComponent):
    """Its output `model` holds the version to compare with, or nothing if there is none."""

    SPEC_CLASS = BaselineSpec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)
    DRIVER_CLASS = Driver

    def __init__(self, workdir: Workdir, name: str, recipe: str) -> None:
        spec = BaselineSpec(
            workdir=str(workdir.root),
            model_name=name,
            recipe=recipe,
            code=source_digest("components/baseline.py"),
            model=types.Channel(type=Model),
        )
        super().__init__(spec)


def _digest(version: ModelVersion) -> str:
    """Tells two models apart that had the same number, as after models/ was replaced."""
    version.require_whole()
    files = (version.graph_file, version.variables_index)
    return hashlib.sha256("".join(map(file_digest, files)).encode()).hexdigest()
