"""Finds the cause of a failure under the layers that TFX and Beam wrap around it."""

import re
from collections.abc import Iterator

from shelfsight.data import errors
from shelfsight.data.errors import ShelfsightError
from shelfsight.pipeline.config import RunConfig

# As the system, SQLite and a quota put it. Only the text survives C++ and other processes.
DISK_FULL = re.compile("No space left on device|disk is full|Disk quota exceeded|File too large")
BEAM_SUFFIX = re.compile(r" \[while running '.*", re.DOTALL)
OURS_IN_A_TRACEBACK = re.compile(r"^shelfsight\.[\w.]+\.(\w+): (.+)", re.MULTILINE)


def explain(error: BaseException, config: RunConfig, step: str) -> ShelfsightError:
    causes = list(_causes(error))
    if full := next(filter(None, (DISK_FULL.search(str(cause)) for cause in causes)), None):
        return ShelfsightError(
            f"The disk is full: {step} can't write to {config.workdir.root} ({full[0]}). "
            "The served model is intact. Free some space, as with `shelfsight prune`, "
            "and run the same command again."
        )
    for cause in causes:
        if isinstance(cause, ShelfsightError):
            return type(cause)(BEAM_SUFFIX.sub("", str(cause)))
        if quoted := OURS_IN_A_TRACEBACK.findall(str(cause)):  # From a Beam worker process.
            kind, message = quoted[-1]
            return getattr(errors, kind, errors.InputError)(BEAM_SUFFIX.sub("", message))
    reason = BEAM_SUFFIX.sub("", str(error)).strip().rpartition("\n")[2][:300]
    return ShelfsightError(
        f"{step} failed: {reason or type(error).__name__}\nDetails are in {config.log}"
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
