"""Loads a model as the server does and sends it a request, in a process that knows nothing else.

The pipeline's process has registered ops and loaded modules that a model server lacks.
"""

import json
import subprocess
from contextlib import AbstractContextManager
from pathlib import Path

from shelfsight.support.errors import ShelfsightError
from shelfsight.support.processes import helper

TIME_LIMIT_SECONDS = 900


def checker() -> AbstractContextManager[subprocess.Popen]:
    return helper("shelfsight.serving.runtime.trial_request", stdout=subprocess.PIPE)


def check_in_fresh_process(saved_model: Path, examples: Path) -> None:
    """Asks about the first eval image of the `examples` artifact."""
    order = json.dumps([str(saved_model.absolute()), str(examples.absolute())]).encode()
    with checker() as process:
        try:
            output, _ = process.communicate(order, TIME_LIMIT_SECONDS)
        except subprocess.TimeoutExpired:
            problem = f"no answer in {TIME_LIMIT_SECONDS} s"
        else:
            if process.returncode == 0:
                return
            problem = output.decode(errors="replace").strip() or f"exit status {process.returncode}"
    raise ShelfsightError(f"The model failed its test request, so it was not pushed: {problem}")
