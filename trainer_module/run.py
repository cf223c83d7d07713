"""The function of TFX's Trainer: it describes a job, starts its workers and follows them."""

import json
import logging
import os
import shlex
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from shelfsight.storage.paths import place
from shelfsight.support.errors import InputError, ShelfsightError
from shelfsight.trainer_module import worker
from shelfsight.trainer_module.job import Job
from shelfsight.trainer_module.options import TrainingOptions
from shelfsight.trainer_module.processes import local_workers
from shelfsight.trainer_module.training.schedule import total_steps

StartWorkers = Callable[[Job], AbstractContextManager[Callable[[], bool]]]

log = logging.getLogger("shelfsight.progress")


def run_fn(fn_args: Any) -> None:
    job = describe_job(fn_args)
    if os.environ.get("TF_CONFIG") and job.options.workers == 1:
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
        classes=config["classes"],
        steps=total_steps(options, config["train_images"]),
        train_images=config["train_images"],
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
    job.messages_file.write_text("")
    passed = 0
    with start_workers(job) as finished:
        try:
            while not finished():
                passed = _pass_on(job, passed)
                time.sleep(0.2)
        finally:
            _pass_on(job, passed)  # A worker's own account of a failure replaces its exit status.


def _files(patterns: list[str]) -> list[str]:
    """TFX gives `FOLDER/*`. The folder is listed, since its path may hold `[` or `*`."""
    return sorted(str(file) for p in patterns for file in place(p).parent.iterdir())


def _pass_on(job: Job, passed: int) -> int:
    """Logs or raises the messages after the first `passed`, and gives their count."""
    *lines, _still_being_written = job.messages_file.read_bytes().split(b"\n")
    for line in lines[passed:]:
        match json.loads(line):
            case {"progress": progress}:
                log.info("Step %(step)d of %(steps)d", progress, extra={"progress": progress})
            case {"note": note}:
                log.info("%s", note)
            case {"error": error, "status": status}:
                raise (InputError if status == InputError.exit_status else ShelfsightError)(error)
    return max(passed, len(lines))
