"""What workers tell the Trainer, in two files whose size does not grow with the training."""

import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from shelfsight.storage.atomic import write_whole
from shelfsight.support.errors import InputError, ShelfsightError

log = logging.getLogger("shelfsight.progress")


class Progress(BaseModel):
    step: int
    steps: int
    loss: float
    seconds_left: float | None


class Messages:
    """The few notes and errors are lines of one file. The other holds only the latest progress."""

    def __init__(self, folder: Path) -> None:
        self._lines_file, self._progress_file = folder / "messages.jsonl", folder / "progress.json"
        self._lines_passed = self._step_passed = 0

    def clear(self) -> None:
        self._lines_file.write_text("")
        self._progress_file.write_text("")

    def send_notes(self, *notes: str) -> None:
        self._append(*({"note": note} for note in notes))

    def send_error(self, error: ShelfsightError) -> None:
        self._append({"error": str(error), "status": error.exit_status})

    def send_progress(self, progress: Progress) -> None:
        write_whole(self._progress_file, progress.model_dump_json().encode())

    def has_progress(self) -> bool:
        return self._progress_file.exists() and self._progress_file.stat().st_size > 0

    def send_end(self) -> None:
        self._append({"end": 1})

    def has_ended(self) -> bool:
        """Well or badly."""
        return any(json.loads(line).keys() & {"end", "error"} for line in self._lines())

    def pass_on(self) -> None:
        """Logs what is new since the last call, and raises a worker's error."""
        for line in self._lines()[self._lines_passed :]:
            match json.loads(line):
                case {"note": note}:
                    log.info("%s", note)
                case {"error": error, "status": InputError.exit_status}:
                    raise InputError(error)
                case {"error": error}:
                    raise ShelfsightError(error)
            self._lines_passed += 1
        with suppress(ValidationError, OSError):  # There is none yet.
            progress = Progress.model_validate_json(self._progress_file.read_bytes())
            if progress.step > self._step_passed:
                self._step_passed, fields = progress.step, progress.model_dump()
                log.info("Step %(step)d of %(steps)d", fields, extra={"progress": fields})

    def _lines(self) -> list[bytes]:
        *lines, _still_being_written = self._lines_file.read_bytes().split(b"\n")
        return lines

    def _append(self, *messages: Mapping[str, str | int]) -> None:
        with self._lines_file.open("a") as file:
            file.write("".join(f"{json.dumps(message)}\n" for message in messages))
