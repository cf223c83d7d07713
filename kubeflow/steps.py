"""What a run's pods do: start it, launch one component each, and conclude it."""

import logging
import os
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from types import ModuleType
from typing import Any

from ml_metadata.proto import metadata_store_pb2 as mlmd

from shelfsight.data.check.console import print_problems
from shelfsight.kubeflow.cluster import POD_NAME, Cluster
from shelfsight.kubeflow.inputs import configure, fetch_data
from shelfsight.kubeflow.parameters import run_flags
from shelfsight.kubeflow.plan import Plan
from shelfsight.pipeline.config import RunConfig
from shelfsight.pipeline.console import print_result
from shelfsight.pipeline.failures import explain
from shelfsight.pipeline.history import FAILED, INTERRUPTED, Run, read_run
from shelfsight.pipeline.local import check_input
from shelfsight.pipeline.lock import run_lock
from shelfsight.pipeline.progress import Display
from shelfsight.pipeline.record import begin_run, record_stop, recorded_step
from shelfsight.pipeline.store import RUN_CONTEXT, open_store
from shelfsight.storage.files import appendable_on_disk
from shelfsight.support.environment import set_tensorflow_defaults
from shelfsight.support.errors import REFUSED_BY_GATE, ShelfsightError
from shelfsight.support.logs import log_to
from shelfsight.support.terminal import err, printable


@contextmanager
def _step() -> Iterator[None]:
    set_tensorflow_defaults()
    # KFP logs at INFO, where TFX and its libraries print their connections and much else.
    logging.root.handlers.clear()
    logging.root.setLevel(logging.WARNING)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except ShelfsightError as error:
        err.print(f"Error: {printable(str(error))}")
        sys.exit(error.exit_status)


@_step()
def start_run(settings: str, data: str, fields: dict[str, Any], options: dict[str, Any]) -> str:
    """Gives the run's folder."""
    cluster = Cluster.model_validate_json(settings)
    config = configure(cluster, data.strip(), run_flags(fields, options))
    dataset = check_input(config)
    config.workdir.create()
    print_problems(dataset.problems, err)
    in_pods = POD_NAME in os.environ and (config.training.workers > 1 or cluster.only_workers_train)
    with _logged(config), _recorded_failure(config, "The start"):
        begin_run(config, local=False)
        pipeline = _import_nodes().freeze(config, dataset, in_pods)
        Plan(config=config, cluster=cluster, pipeline=pipeline).write()
    return str(config.run_dir)


@_step()
def launch_node(run_dir: str, node: str) -> None:
    plan, display = Plan.read(run_dir), Display()
    config = plan.config
    # No process lasts as long as the run. Two trainings must still not share their checkpoints.
    lock = run_lock(config.workdir, config.name) if node == "Trainer" else nullcontext()
    with _logged(config), _recorded_failure(config, node), lock, display.showing():
        display.start(node)
        if node == "VocExampleGen":
            fetch_data(config)
        with recorded_step(config):
            _import_nodes().launch(plan, node)
        _require_success(config, node)
        display.finish(**read_run(config.workdir, config.run_id)["components"][node])


@_step()
def conclude_run(run_dir: str) -> None:
    config = Plan.read(run_dir).config
    result = read_run(config.workdir, config.run_id)
    print_result(result)
    if not result["blessed"]:
        sys.exit(REFUSED_BY_GATE)


def recorded_run(config: RunConfig) -> Run:
    with open_store(config.workdir) as store:
        return Run.read(store, store.get_context_by_type_and_name(RUN_CONTEXT, config.run_id))


@contextmanager
def _logged(config: RunConfig) -> Iterator[None]:
    with appendable_on_disk(config.log) as file, log_to(file):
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
        record_stop(config, INTERRUPTED)
        raise
    except Exception as error:
        logging.exception("%s failed.", step)
        err.print(printable(traceback.format_exc()))  # The UI shows only the pod's log.
        failure = explain(error, config, step)
        record_stop(config, FAILED, printable(str(failure)))
        raise failure from error
