"""One training process: `python -m shelfsight.trainer_module.worker JOB.json`.

Without the file it takes orders on stdin, a line of JSON each: perhaps a `plan`, then a `job` file.
Training has processes of its own because collectives can't be set up once TensorFlow has run.
"""

import io
import json
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import Any

from shelfsight.storage.paths import place
from shelfsight.support.environment import set_tensorflow_defaults
from shelfsight.support.errors import ShelfsightError
from shelfsight.trainer_module.job import Job, Plan


def main(arguments: list[str]) -> None:
    set_tensorflow_defaults()
    orders: Iterable[dict] = [{"job": arguments[0]}] if arguments else _orders_of_parent()
    from shelfsight.trainer_module.training.loop import train
    from shelfsight.trainer_module.training.start import new_learner, rehearsed_learner

    rehearsed = {}
    for order in orders:
        if "plan" in order:
            with suppress(Exception):  # The job will meet the same error, and can tell it.
                rehearsed[order["plan"]] = rehearsed_learner(
                    Plan.model_validate_json(order["plan"])
                )
            continue
        job = Job.model_validate_json(place(order["job"]).read_bytes())
        os.chdir(job.directory)
        learner = rehearsed.pop(job.plan.model_dump_json(), None)
        print(f"Graphs were built ahead: {learner is not None}", file=sys.stderr)
        with _telling_failure(job):
            train(job, learner or new_learner(job))
        return


@contextmanager
def _telling_failure(job: Job) -> Iterator[None]:
    try:
        yield
    except ShelfsightError as error:
        job.tell(error=str(error), status=error.exit_status)
        raise
    except Exception as error:
        cause = str(error).strip().rpartition("\n")[2]
        job.tell(error=f"Training stopped: {type(error).__name__}: {cause}", status=1)
        raise


def _orders_of_parent() -> Iterator[dict[str, Any]]:
    """Ends this process when the pipe closes, as it does however the parent ends."""
    lines: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        # A buffer's lock would be held at the exit.
        with io.FileIO(sys.stdin.fileno()) as pipe:
            for line in pipe:
                lines.put(line)
        os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    return map(json.loads, iter(lines.get, None))


if __name__ == "__main__":
    main(sys.argv[1:])
    if not os.environ.get("TF_CONFIG"):  # A cluster's workers take leave of each other.
        os._exit(0)  # TensorFlow's teardown takes a second.
