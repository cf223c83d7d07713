"""One training process: `python -m shelfsight.trainer_module.worker JOB.json`.

Training has processes of its own because collectives can't be set up once TensorFlow has run.
"""

import os
import sys
import threading

from shelfsight.data.errors import ShelfsightError
from shelfsight.data.heavy_imports import heavy_imports
from shelfsight.storage.paths import place
from shelfsight.trainer_module.job import Job

END_WITH_STDIN = "--end-with-stdin"


def main(arguments: list[str]) -> None:
    # oneDNN is a fifth faster here. A pod does not inherit this from the command line.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    job = Job.model_validate_json(place(arguments[0]).read_bytes())
    os.chdir(job.directory)
    if END_WITH_STDIN in arguments:
        threading.Thread(target=_end_with_parent, daemon=True).start()
    with heavy_imports():
        from shelfsight.trainer_module.training.loop import train

    try:
        train(job)
    except ShelfsightError as error:
        job.tell(error=str(error), status=error.exit_status)
        raise
    except Exception as error:
        cause = str(error).strip().rpartition("\n")[2]
        job.tell(error=f"Training stopped: {type(error).__name__}: {cause}", status=1)
        raise


def _end_with_parent() -> None:
    """The pipe closes however the parent ends, also by `kill -9`."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main(sys.argv[1:])
