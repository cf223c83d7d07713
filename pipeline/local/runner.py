"""`run`, `promote` and changes of the catalogue: a pipeline on this machine."""

import logging
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from shelfsight.pipeline.config.run_config import RunConfig
from shelfsight.pipeline.console import print_plan
from shelfsight.pipeline.failures import explain
from shelfsight.pipeline.history.recording import begin_run, record_stop, recorded_step
from shelfsight.pipeline.history.records import RunRecord, Status
from shelfsight.pipeline.history.runs import read_run
from shelfsight.pipeline.launching import compile_pipeline, inside_workdir, run_log
from shelfsight.pipeline.local.progress import Display
from shelfsight.pipeline.plan import RunPlan
from shelfsight.pipeline.promotion import Promotion
from shelfsight.storage.model_locks import run_lock
from shelfsight.storage.publishing import publish
from shelfsight.support.terminal import err

if TYPE_CHECKING:
    from shelfsight.pipeline.dag import RunPipeline


def run_locally(
    plan: RunPlan | Promotion, build: Callable[[], "RunPipeline"] | None = None
) -> RunRecord:
    config = plan.config
    config.workdir.create()
    with run_lock(config.workdir, config.name):
        if isinstance(plan, RunPlan):
            print_plan(plan)
        with run_log(config), Display().showing() as display, _stop_signals() as stop:
            try:
                begin_run(config, plan.facts("local"))
                plan.write_inputs()
                _launch(build() if build else _pipeline_of(plan), display, stop)
            except BaseException as error:
                if stop.is_set():  # Beam turns a KeyboardInterrupt into other errors.
                    record_stop(config, Status.INTERRUPTED)
                    err.print("Stopped. The same command goes on from here.")
                    raise KeyboardInterrupt from None
                logging.exception("The run failed.")
                failure = explain(error, config, display.step)
                record_stop(config, Status.FAILED, str(failure))
                raise failure from error
    publish(config.workdir, config.name)
    return read_run(config.workdir, config.run_id)


def _pipeline_of(plan: RunPlan | Promotion) -> "RunPipeline":
    from shelfsight.pipeline import dag  # TFX takes seconds to import, and is noisy.

    return (
        dag.training_pipeline(plan) if isinstance(plan, RunPlan) else dag.promotion_pipeline(plan)
    )


def _launch(pipeline: "RunPipeline", display: Display, stop: threading.Event) -> None:
    from shelfsight.pipeline.local.beam_dag import run_on_beam

    config: RunConfig = pipeline.plan.config

    @contextmanager
    def around(component: str) -> Iterator[None]:
        if stop.is_set():  # A library swallowed the interrupt.
            raise KeyboardInterrupt
        display.start(component)
        with recorded_step(config):
            yield
        display.finish(read_run(config.workdir, config.run_id).components[component])

    with inside_workdir(config):
        run_on_beam(compile_pipeline(pipeline), around)


@contextmanager
def _stop_signals() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM set the event, and raise KeyboardInterrupt."""
    stop = threading.Event()

    def handle(number: int, frame: object) -> None:
        stop.set()
        raise KeyboardInterrupt

    # Only the main thread may take signals, and `shelfsight.run` may be called in another.
    is_main = threading.current_thread() is threading.main_thread()
    before = {n: signal.signal(n, handle) for n in (signal.SIGINT, signal.SIGTERM) if is_main}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
