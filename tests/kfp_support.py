"""Reads a compiled package as KFP's backend does, and runs it through kfp.local."""

import io
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from pathlib import Path
from unittest.mock import patch

import yaml
from google.protobuf.json_format import ParseDict
from kfp import components, local
from kfp.pipeline_spec import pipeline_spec_pb2

PRELOADED = ["shelfsight.kubeflow.nodes", "shelfsight.kubeflow.steps"]


class Package:
    """Parsing fails on a field that KFP does not know."""

    def __init__(self, text):
        self.spec, platform = yaml.safe_load_all(text)
        ParseDict(self.spec, pipeline_spec_pb2.PipelineSpec())
        ParseDict(self.spec["deploymentSpec"], pipeline_spec_pb2.PipelineDeploymentConfig())
        ParseDict(platform, pipeline_spec_pb2.PlatformSpec())
        assert self.spec["schemaVersion"] == "2.1.0"
        self.pods = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
        self.tasks = self.spec["root"]["dag"]["tasks"]
        self.form = self.spec["root"]["inputDefinitions"]["parameters"]
        self.defaults = {name: entry["defaultValue"] for name, entry in self.form.items()}
        self.edges = {name: task.get("dependentTasks", []) for name, task in self.tasks.items()}

    def component(self, task):
        return self.spec["components"][self.tasks[task]["componentRef"]["name"]]

    def container(self, task):
        label = self.component(task)["executorLabel"]
        return self.spec["deploymentSpec"]["executors"][label]["container"]

    def pod(self, task):
        return self.pods[self.component(task)["executorLabel"]]

    def alone(self, task):
        """A task as a component of its own: kfp 2.5 runs no whole pipeline locally."""
        component = self.component(task) | {"executorLabel": f"exec-{task}"}
        spec = self.spec | {
            "pipelineInfo": {"name": task},
            "components": {f"comp-{task}": component},
            "deploymentSpec": {"executors": {f"exec-{task}": {"container": self.container(task)}}},
            "root": {"dag": {"tasks": {task: {"componentRef": {"name": f"comp-{task}"}}}}},
        }
        return components.load_component_from_text(yaml.safe_dump(spec))


@dataclass
class LocalRun:
    outputs: dict = field(default_factory=dict)
    logs: dict = field(default_factory=dict)
    failed: str | None = None


def run_locally(package, root, secret, **form):
    """Runs the tasks in order, each in a process of its own, up to the first that fails."""
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(root))
    run, form = LocalRun(), package.defaults | form
    for task in TopologicalSorter(package.edges).static_order():
        variables = {}
        for source in package.pod(task).get("secretAsEnv", []):
            variables |= {key["envVar"]: secret[key["secretKey"]] for key in source["keyToEnv"]}
        arguments = dict(_arguments(package, task, form, run.outputs))
        with patch.dict(os.environ, variables), redirect_stdout(io.StringIO()) as log:
            try:
                run.outputs[task] = package.alone(task)(**arguments).outputs
            except RuntimeError:
                run.failed = task
        run.logs[task] = log.getvalue()
        if run.failed:
            break
    return run


def _arguments(package, task, form, outputs):
    types = package.component(task)["inputDefinitions"]["parameters"]
    for name, source in package.tasks[task]["inputs"]["parameters"].items():
        match source:
            case {"runtimeValue": {"constant": value}}:
                pass
            case {"componentInputParameter": key}:
                value = form[key]
            case {"taskOutputParameter": {"producerTask": producer, "outputParameterKey": key}}:
                value = outputs[producer][key]
        yield name, int(value) if types[name]["parameterType"] == "NUMBER_INTEGER" else value


def in_processes(calls, variables=None):
    """Makes the calls at the same time, each in a new process with TFX imported."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    environment = dict(os.environ) | (variables or {})
    with ProcessPoolExecutor(len(calls), context, _set_environment, (environment,)) as pool:
        return [future.result() for future in [pool.submit(*call) for call in calls]]


def _set_environment(environment):
    import beam_file_urls  # noqa: F401

    os.environ.clear()
    os.environ.update(environment)


def make_volume(folder):
    """With this machine's copy of the weights, so that they are not downloaded again."""
    # Not at the top: it reads its variables once, and a step's process sets them later.
    from huggingface_hub.constants import HF_HUB_CACHE

    Path(HF_HUB_CACHE).mkdir(parents=True, exist_ok=True)
    folder.mkdir(exist_ok=True)
    (folder / "huggingface").symlink_to(HF_HUB_CACHE)
    return folder


def promote(workdir, run_id):
    from shelfsight.pipeline.local import runner
    from shelfsight.pipeline.promotion import plan_promotion

    return runner.run_locally(plan_promotion(workdir, None, run_id, {}))
