"""What a run's pods do: start it, launch one component each, and conclude it."""

import faulthandler
import logging
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from types import ModuleType
from typing import Any

from ml_metadata.proto import metadata_store_pb2 as mlmd

from shelfsight.kubeflow.cluster import POD_NAME, Cluster
from shelfsight.kubeflow.compiled_run import CompiledRun
from shelfsight.kubeflow.inputs import configure, fetch_data
from shelfsight.kubeflow.parameters import run_flags
from shelfsight.pipeline.config.run_config import RunConfig
from shelfsight.pipeline.console import print_plan, print_result
from shelfsight.pipeline.extension import STOCK_RUN_FN, Extension, extension_in
from shelfsight.pipeline.failures import explain
from shelfsight.pipeline.history.recording import begin_run, record_stop, recorded_step
from shelfsight.pipeline.history.records import Status
from shelfsight.pipeline.history.run import Run
from shelfsight.pipeline.history.runs import open_history
from shelfsight.pipeline.launching import run_log
from shelfsight.pipeline.local.progress import Display
from shelfsight.pipeline.plan import plan_run
from shelfsight.storage.heartbeat import beating
from shelfsight.storage.model_locks import run_lock
from shelfsight.storage.publishing import publish
from shelfsight.support.environment import REQUIRED_GPUS, set_tensorflow_defaults
from shelfsight.support.errors import REFUSED_BY_GATE, InputError, ShelfsightError
from shelfsight.support.terminal import err, printable_lines

RUN_IN_PODS = "shelfsight.kubeflow.pods:run_fn"


@contextmanager
def _step() -> Iterator[None]:
    set_tensorflow_defaults()
    warnings.filterwarnings("ignore", module=r"PIL\.")  # Of odd metadata, which changes no pixel.
    # KFP logs at INFO, where TFX and its libraries print their connections and much else.
    logging.root.handlers.clear()
    logging.root.setLevel(logging.WARNING)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except ShelfsightError as error:
        err.print(f"Error: {printable_lines(str(error))}")
        sys.exit(error.exit_status)


@_step()
def start_run(settings: str, data: str, fields: dict[str, Any], options: dict[str, Any]) -> str:
    """Gives the run's folder."""
    cluster = Cluster.model_validate_json(settings)
    config = configure(cluster, data.strip(), run_flags(fields, options))
    plan = plan_run(config, _extension(config, cluster))
    config.workdir.create()
    print_plan(plan)
    with _logged(config), _recorded_failure(config, "The start"), beating(config.run_dir, "start"):
        begin_run(config, plan.facts("kubeflow"))
        plan.write_inputs()
        _import_nodes().freeze(plan, cluster).write()
    return str(config.run_dir)


def _extension(config: RunConfig, cluster: Cluster) -> Extension:
    extension = extension_in(config.training)
    if extension.components:
        raise InputError("module_file: further components run only with `shelfsight run`.")
    several = sum(config.training.tasks().values()) > 1
    in_pods = POD_NAME in os.environ and (several or cluster.only_workers_train)
    if in_pods and extension.run_fn != STOCK_RUN_FN:
        raise InputError(
            "module_file: your run_fn runs in the training step, so set workers to 1. "
            "With --gpus, also name the file in the --config of `compile`."
        )
    if in_pods and cluster.gpus and not cluster.only_workers_train:
        raise InputError(
            "The training step would hold a GPU while it waits. Compile with --workers."
        )
    if config.training.parameter_servers and cluster.gpus > 1:
        raise InputError("With parameter servers a worker uses one GPU. Compile with --gpus 1.")
    return replace(extension, run_fn=RUN_IN_PODS) if in_pods else extension


@_step()
def launch_node(run_dir: str, node: str) -> None:
    compiled, display = CompiledRun.read(run_dir), Display()
    config = compiled.config
    if node not in compiled.nodes:
        err.print(f"This run needs no {node}.")
        return
    compiled.cluster.share_downloads()
    # No process lasts as long as the run. Two trainings must still not share their checkpoints.
    lock = run_lock(config.workdir, config.name) if node == "Trainer" else nullcontext()
    alive = beating(config.run_dir, node)
    with _logged(config), _recorded_failure(config, node), alive, lock, display.showing():
        display.start(node)
        if node == "VocExampleGen":
            fetch_data(compiled.cluster, config)
        if node == "Trainer" and POD_NAME in os.environ:
            os.environ[REQUIRED_GPUS] = str(compiled.cluster.gpus)
        with recorded_step(config):
            _import_nodes().launch(compiled, node)
        _require_success(config, node)
        display.finish(recorded_run(config).record().components[node])
    if node == "Pusher":
        publish(config.workdir, config.name)


@_step()
def conclude_run(run_dir: str) -> None:
    result = recorded_run(CompiledRun.read(run_dir).config).record()
    print_result(result)
    if not result.blessed:
        sys.exit(REFUSED_BY_GATE)


def recorded_run(config: RunConfig) -> Run:
    with open_history(config.workdir) as history:
        return history.run(config.run_id)


@contextmanager
def _logged(config: RunConfig) -> Iterator[None]:
    with run_log(config):
        faulthandler.enable(err.file)  # In a bucket, the run's log is lost with a pod that crashes.
        yield


def _import_nodes() -> ModuleType:
    from shelfsight.kubeflow import nodes

    return nodes


def _require_success(config: RunConfig, node: str) -> None:
    """TFX's launcher returns as if all were well when a component's inputs are missing."""
    execution = recorded_run(config).executions.get(node, mlmd.Execution())
    if execution.last_known_state not in (mlmd.Execution.COMPLETE, mlmd.Execution.CACHED):
        raise ShelfsightError(f"{node} did not run: ML Metadata has no record of its inputs.")


@contextmanager
def _recorded_failure(config: RunConfig, step: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        record_stop(config, Status.INTERRUPTED)
        raise
    except Exception as error:
        logging.exception("%s failed.", step)
        err.print(printable_lines(traceback.format_exc()))  # The UI shows only the pod's log.
        failure = explain(error, config, step)
        record_stop(config, Status.FAILED, str(failure))
        raise failure from error
