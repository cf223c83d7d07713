"""Finds the cause of a failure under the layers that TFX and Beam wrap around it."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from shelfsight.pipeline.config.run_config import RunConfig
from shelfsight.pipeline.history.store import DAMAGED, store_failure
from shelfsight.storage.paths import in_bucket
from shelfsight.support.errors import InputError, ShelfsightError

# As the system, SQLite and a quota put it. Only the text survives C++ and other processes.
DISK_FULL = re.compile("No space left on device|disk is full|Disk quota exceeded|File too large")
NEARLY_NO_BYTES = 10_000_000  # TFX has deleted the failed component's output by now.

BEAM_SUFFIX = re.compile(r" \[while running '.*", re.DOTALL)
OURS_IN_A_TRACEBACK = re.compile(r"^shelfsight\.[\w.]+\.(\w+): (.+)", re.MULTILINE)


def explain(error: BaseException, config: RunConfig, step: str) -> ShelfsightError:
    ours = _our_error(error)
    said = "\n".join(map(str, _causes(error)))
    if not isinstance(ours, InputError) and (full := _full_folder(said, config.workdir.root)):
        remedy = "Free some space, as with `shelfsight prune`"
        if full != config.workdir.root:
            remedy = "Temporary files go there. Free some space or set TMPDIR to another folder"
        return ShelfsightError(
            f"The disk is full: can't write to {full}. The served model is intact. "
            f"{remedy}, and run the same command again."
        )
    if not ours and (DAMAGED.search(said) or "executing query" in said):
        return store_failure(config.workdir, error)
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


def _full_folder(said: str, workdir: Path) -> Path | None:
    """The work folder or that of temporary files. A worker may fail to write down even why it
    failed, and few messages name the file."""
    scratch = [os.environ.get("TMPDIR"), tempfile.gettempdir()]
    folders = [workdir] * (not in_bucket(workdir)) + [Path(name) for name in scratch if name]
    by_disk = {f.stat().st_dev: f for f in reversed(folders) if f.exists()}
    free = {folder: shutil.disk_usage(folder).free for folder in by_disk.values()}
    fullest = min(free, key=free.__getitem__)
    if not DISK_FULL.search(said):
        return fullest if free[fullest] < NEARLY_NO_BYTES else None
    named = [folder for folder in free if f"{folder}/" in said]
    return max(named, key=lambda folder: len(folder.parts), default=fullest)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
