"""`shelfsight run`: the pipeline on this machine."""

import logging
import os
import signal
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Any

from shelfsight.data.annotation import Dataset
from shelfsight.data.check.console import print_problems
from shelfsight.data.reading import read_dataset, require_trainable
from shelfsight.pipeline.beam_args import runs_in_this_process, runs_on_this_machine
from shelfsight.pipeline.config import RunConfig
from shelfsight.pipeline.failures import explain
from shelfsight.pipeline.history import FAILED, INTERRUPTED, read_run
from shelfsight.pipeline.lock import run_lock
from shelfsight.pipeline.progress import Display
from shelfsight.pipeline.record import begin_run, record_stop, recorded_step
from shelfsight.pipeline.store import connection_config
from shelfsight.storage.paths import in_bucket
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError
from shelfsight.support.logs import log_to
from shelfsight.support.phrases import counted
from shelfsight.support.terminal import err, printable
from shelfsight.trainer_module.config import trainer_config


def run_pipeline(config: RunConfig) -> dict[str, Any]:
    dataset = check_input(config)
    config.workdir.create()
    with run_lock(config.workdir, config.name):
        _print_dataset(config.name, dataset)
        with log_to(config.log), Display().showing() as display, _stop_signals() as stop:
            try:
                begin_run(config, local=True)
                _run_components(config, dataset, display, stop)
            except BaseException as error:
                if stop.is_set():  # Beam turns a KeyboardInterrupt into other errors.
                    record_stop(config, INTERRUPTED)
                    err.print("Stopped. The same command goes on from here.")
                    raise KeyboardInterrupt from None
                logging.exception("The run failed.")
                failure = explain(error, config, display.step)
                record_stop(config, FAILED, printable(str(failure)))
                raise failure from error
    return read_run(config.workdir, config.run_id)


def check_input(config: RunConfig) -> Dataset:
    """Refuses all that can be refused before anything is written, and before TFX is imported."""
    connection_config(config.workdir)
    config.workdir.check_format()
    if config.workdir.root.resolve() == config.data:
        raise InputError("--workdir is the data folder. Name a folder of its own.")
    if "[" in str(config.workdir.root) and not runs_in_this_process(config.beam_args):
        raise InputError("--workdir: Beam's worker processes can't use a path that holds `[`.")
    dataset = read_dataset(config.data, show_progress=True)
    require_trainable(dataset, config.skip_invalid)
    trainer_config(
        config.training, dataset, config.workdir.checkpoints_dir(config.name)
    )  # The weights.
    return dataset


def _print_dataset(name: str, dataset: Dataset) -> None:
    print_problems(dataset.problems, err)
    splits, classes = Counter(image.split for image in dataset.images), dataset.classes
    skipped = len(dataset.skipped_files)
    err.print(
        f"{name}: {splits['train']} train and {splits['eval']} eval images, "
        f"{counted(sum(classes.values()), 'box')} of {counted(len(classes), 'class')}"
        + (f", {counted(skipped, 'file')} with errors skipped" if skipped else "")
    )


def _run_components(config: RunConfig, dataset: Dataset, display: Display, stop: Event) -> None:
    with from_inside_workdir(config) as inside:
        training = trainer_config(
            inside.training, dataset, inside.workdir.checkpoints_dir(inside.name)
        )
        from shelfsight.pipeline.beam_dag import run_on_beam
        from shelfsight.pipeline.dag import compile_run

        @contextmanager
        def around(component: str) -> Iterator[None]:
            if stop.is_set():  # A library swallowed the interrupt.
                raise KeyboardInterrupt
            display.start(component)
            with recorded_step(config):
                yield
            display.finish(**read_run(config.workdir, config.run_id)["components"][component])

        run_on_beam(compile_run(inside, dataset, training), around)


@contextmanager
def from_inside_workdir(config: RunConfig) -> Iterator[RunConfig]:
    """Gives TFX relative paths, unless the work folder or Beam's workers are elsewhere.

    A moved or copied work folder then keeps its cache and its history, and Beam and TensorFlow
    never meet a `[` or `*` in its path, which they would take for a pattern.
    """
    if in_bucket(config.workdir.root) or not runs_on_this_machine(config.beam_args):
        yield config
        return
    before = Path.cwd()
    os.chdir(config.workdir.root)
    try:
        yield config.model_copy(update={"workdir": Workdir(Path())})
    finally:
        os.chdir(before)


@contextmanager
def _stop_signals() -> Iterator[Event]:
    """Ctrl-C and SIGTERM set the event, and raise KeyboardInterrupt."""
    stop = Event()

    def handle(number: int, frame: object) -> None:
        stop.set()
        raise KeyboardInterrupt

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
