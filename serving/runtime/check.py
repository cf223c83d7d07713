"""Loads a version as the server does and sends it a request, in a process that knows nothing else.

The pipeline's process has registered ops and loaded modules that a model server lacks.
"""

import io
import subprocess
import sys
from pathlib import Path

from PIL import Image

from shelfsight.support.errors import ShelfsightError

TIME_LIMIT_SECONDS = 900


def check_in_fresh_process(folder: Path, image: bytes | None = None) -> None:
    """Asks about `image`, or else a generated picture. An error's message is the cause alone."""
    try:
        done = subprocess.run(
            [sys.executable, "-m", "shelfsight.serving.runtime.trial_request", str(folder)],
            input=_gradient() if image is None else image,
            capture_output=True,
            timeout=TIME_LIMIT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise ShelfsightError(f"no answer in {TIME_LIMIT_SECONDS} s") from None
    if done.returncode:
        # After a crash in native code, the last words on standard error are all that there is.
        said = (done.stdout.strip() or done.stderr.strip()).decode(errors="replace")
        cause = said.rpartition("\n")[2]
        raise ShelfsightError(
            cause
            if done.returncode == 1
            else f"its process ended with status {done.returncode}: {cause}"
        )


def _gradient() -> bytes:
    file = io.BytesIO()
    Image.radial_gradient("L").convert("RGB").save(file, "JPEG")
    return file.getvalue()
