"""Finds the cause of a failure under the layers that TFX and Beam wrap around it."""

import re
import shutil
from collections.abc import Iterator

from shelfsight.pipeline.config import RunConfig
from shelfsight.storage.paths import in_bucket
from shelfsight.support.errors import InputError, ShelfsightError

# As the system, SQLite and a quota put it. Only the text survives C++ and other processes.
DISK_FULL = re.compile("No space left on device|disk is full|Disk quota exceeded|File too large")
NEARLY_NO_BYTES = 10_000_000  # TFX has deleted the failed component's output by now.

BEAM_SUFFIX = re.compile(r" \[while running '.*", re.DOTALL)
OURS_IN_A_TRACEBACK = re.compile(r"^shelfsight\.[\w.]+\.(\w+): (.+)", re.MULTILINE)


def explain(error: BaseException, config: RunConfig, step: str) -> ShelfsightError:
    ours = _our_error(error)
    if not isinstance(ours, InputError) and _disk_is_full(error, config):
        return ShelfsightError(
            f"The disk is full: can't write to {config.workdir.root}. The served model is intact. "
            "Free some space, as with `shelfsight prune`, and run the same command again."
        )
    reason = BEAM_SUFFIX.sub("", str(error)).strip().rpartition("\n")[2][:300]
    return ours or ShelfsightError(
        f"{step} failed: {reason or type(error).__name__}\nDetails are in {config.log}"
    )


def _our_error(error: BaseException) -> ShelfsightError | None:
    for cause in _causes(error):
        if isinstance(cause, ShelfsightError):
            return type(cause)(BEAM_SUFFIX.sub("", str(cause)))
        if quoted := OURS_IN_A_TRACEBACK.findall(str(cause)):  # From a Beam worker process.
            name, message = quoted[-1]
            kind = ShelfsightError if name == ShelfsightError.__name__ else InputError
            return kind(BEAM_SUFFIX.sub("", message))
    return None


def _disk_is_full(error: BaseException, config: RunConfig) -> bool:
    """On a full disk, a worker may fail to write down even why it failed."""
    said_so = any(DISK_FULL.search(str(cause)) for cause in _causes(error))
    root = config.workdir.root
    on_disk = not in_bucket(root) and root.exists()
    return said_so or (on_disk and shutil.disk_usage(root).free < NEARLY_NO_BYTES)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
