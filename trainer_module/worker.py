"""One training process: `python -m shelfsight.trainer_module.worker JOB.json`.

Training has processes of its own because collectives can't be set up once TensorFlow has run.
"""

import os
import re
import sys

from shelfsight.storage.paths import place
from shelfsight.support.environment import load_cusolver, set_tensorflow_defaults
from shelfsight.support.errors import ShelfsightError
from shelfsight.support.processes import end_with_parent
from shelfsight.trainer_module.launch.job import Job


def main(job_file: str) -> None:
    set_tensorflow_defaults()
    load_cusolver()
    job = Job.model_validate_json(place(job_file).read_bytes())
    os.chdir(job.directory)
    try:
        from shelfsight.trainer_module.training.loop import train

        train(job)
    except ShelfsightError as error:
        job.messages.send_error(error)
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {_gist(str(error))}"
        job.messages.send_error(ShelfsightError(f"Training stopped: {cause}"))
        raise


def _gist(message: str) -> str:
    """TensorFlow puts the cause last. Keras prints it in bold, and a layer's arguments below."""
    plain = re.sub(r"\x1b\[\d+m", "", message).partition("\n\nArguments received by")[0]
    return plain.strip().rpartition("\n")[2]


if __name__ == "__main__":
    end_with_parent()
    main(sys.argv[1])
