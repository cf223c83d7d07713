"""The function of TFX's Trainer: it describes a job, starts its workers and follows them."""

import logging
import os
import shlex
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from shelfsight.storage.paths import place
from shelfsight.trainer_module import worker
from shelfsight.trainer_module.launch.job import Job
from shelfsight.trainer_module.launch.processes import local_workers
from shelfsight.trainer_module.options import TrainingOptions

StartWorkers = Callable[[Job], AbstractContextManager[Callable[[], bool]]]

log = logging.getLogger("shelfsight.progress")


def run_fn(fn_args: Any) -> None:
    job = describe_job(fn_args)
    if os.environ.get("TF_CONFIG") and job.options.tasks() == {"worker": 1}:
        command = f"python -m {worker.__name__} {shlex.quote(str(job.file.absolute()))}"
        log.info("On each other machine of TF_CONFIG, run: %s", command)
    run_job(job, local_workers)


def describe_job(fn_args: Any) -> Job:
    config = fn_args.custom_config
    options = TrainingOptions(**config["options"])
    train_files, eval_files = _files(fn_args.train_files), _files(fn_args.eval_files)
    return Job(
        directory=Path.cwd(),
        options=options,
        tiling=config["tiling"],
        classes=config["classes"],
        steps=options.total_steps(config["train_views"]),
        train_images=config["train_images"],
        train_views=config["train_views"],
        train_files=train_files,
        eval_files=eval_files,
        weights_file=config["weights"]["file"],
        checkpoint_dir=place(config["checkpoint_dir"]),
        log_dir=place(fn_args.model_run_dir),
        model_dir=place(fn_args.serving_model_dir),
    )


def run_job(job: Job, start_workers: StartWorkers) -> None:
    job.log_dir.mkdir(parents=True, exist_ok=True)
    job.file.write_text(job.model_dump_json(indent=2), encoding="utf-8")
    messages = job.messages
    messages.clear()
    with start_workers(job) as finished:
        try:
            while not finished():
                messages.pass_on()
                time.sleep(0.2)
        finally:
            messages.pass_on()  # A worker's own account of a failure replaces its exit status.


def _files(patterns: list[str]) -> list[str]:
    """TFX gives `FOLDER/*`."""
    return sorted(str(file) for p in patterns for file in place(p).parent.iterdir())
