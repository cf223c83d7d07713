"""`shelfsight predict`: finds photos, asks a model about each, prints and draws."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from shelfsight.data.images import IMAGE_SUFFIXES, ImageError
from shelfsight.serving.connecting import connect
from shelfsight.serving.drawn_copies import choose_destinations, is_drawn_copy, write_drawn_copy
from shelfsight.serving.local import Model
from shelfsight.serving.prediction import Prediction, describe_counts
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError
from shelfsight.support.logs import command_log
from shelfsight.support.progress import with_progress
from shelfsight.support.terminal import out, printable

Result = dict[str, Any]
Ask = Callable[[list[Any], float | None], list[Prediction]]

PHOTOS_AT_ONCE = 4  # Reading and drawing one photo overlaps with the server's work on another.


class UnreadableImages(InputError):
    """Some files are no usable image. `results` holds the answers for all others."""

    def __init__(self, problems: list[str], results: list[Result]) -> None:
        super().__init__("\n".join(map(printable, problems)))
        self.results = results


def predict_files(
    paths: list[Path], ask: AbstractContextManager[Ask], threshold: float | None, draw: Path | None
) -> list[Result]:
    photos = find_photos(paths, draw)
    destinations = choose_destinations(photos, draw) if draw else {}

    def predict(photo: Path) -> Result | str:
        try:
            [prediction] = detect([photo], threshold)
        except ImageError as error:
            return str(error)
        except OSError as error:
            return f"{photo}: {error.strerror}"
        result = prediction.to_json(str(photo))
        if draw:
            write_drawn_copy(photo, prediction.detections, destinations[photo])
            result["drawn"] = str(destinations[photo])
        return result

    with ask as detect, ThreadPoolExecutor(PHOTOS_AT_ONCE) as pool:
        answers = with_progress(pool.map(predict, photos), "Detecting", len(photos))
        try:
            outcomes = list(answers)
        finally:
            pool.shutdown(cancel_futures=True)
    results = [outcome for outcome in outcomes if isinstance(outcome, dict)]
    if problems := [outcome for outcome in outcomes if isinstance(outcome, str)]:
        raise UnreadableImages(problems, results)
    return results


@contextmanager
def asking_server(server: str, name: str | None, workdir: Workdir) -> Iterator[Ask]:
    with connect(server, name, workdir) as client:
        yield client.detect


@contextmanager
def asking_model(path: Path, name: str | None) -> Iterator[Ask]:
    with command_log("predict"):
        yield Model(path, name).detect


def find_photos(paths: list[Path], draw: Path | None = None) -> list[Path]:
    return list(dict.fromkeys(photo for path in paths for photo in _photos_at(path, draw)))


def _photos_at(path: Path, draw: Path | None) -> list[Path]:
    if not path.exists():
        raise InputError(f"{printable(str(path))} does not exist.")
    if not path.is_dir():
        return [path]
    photos = sorted(_walk(path))
    if draw:  # What an earlier call drew is no new photo.
        drawn_folder = draw.resolve()
        photos = [
            photo
            for photo in photos
            if not (photo.resolve().is_relative_to(drawn_folder) and is_drawn_copy(photo))
        ]
    if not photos:
        raise InputError(f"{printable(str(path))} holds no image.")
    return photos


def _walk(folder: Path) -> Iterator[Path]:
    """Image files at any depth, through links too, but for hidden ones such as macOS's ._*."""
    visited = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        visited.add(Path(parent).resolve())
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".") and Path(parent, name).resolve() not in visited
        )
        for name in files:
            if not name.startswith(".") and Path(name).suffix.lower() in IMAGE_SUFFIXES:
                yield Path(parent, name)


def counts_of(result: Result) -> dict[str, int]:
    return dict(Counter(found["name"] for found in result["detections"]).most_common())


def print_predictions(results: list[Result]) -> None:
    for result in results:
        summary = describe_counts(counts_of(result))
        source = f"{result['model']} version {result['version']}"
        out.print(printable(f"{result['file']}: {summary} ({source})"))
        for found in result["detections"]:
            box = ", ".join(f"{side:4.0f}" for side in found["box"])
            out.print(printable(f"  {found['score']:.2f}  [{box}]  {found['name']}"))
        if "drawn" in result:
            out.print(printable(f"  Drawn: {result['drawn']}"))
