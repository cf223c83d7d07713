"""What the calls of TF Serving's protocol mean, whether they come by gRPC or by REST."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from grpc import StatusCode
from tensorflow_serving.apis.model_pb2 import ModelSpec

from shelfsight.data.images import has_end
from shelfsight.serving.admission import Admission
from shelfsight.serving.limits import MAX_IMAGES_PER_REQUEST, SMALL_PIXELS
from shelfsight.serving.monitor import Monitor, note
from shelfsight.serving.runtime.chain import Tensors
from shelfsight.serving.runtime.model import LoadedModel
from shelfsight.serving.runtime.session import ModelError
from shelfsight.serving.server.image_cost import image_cost
from shelfsight.serving.server.model_metrics import ModelMetrics
from shelfsight.serving.server.refusal import Refusal, invalid, not_found, status_code
from shelfsight.serving.server.repository import Repository, VersionStatus
from shelfsight.serving.turns import IsWanted, Turns

IMAGES_PER_GPU_RUN = 8  # A CPU gains nothing from a batch.


class Service:
    def __init__(self, repository: Repository, turns: Turns, monitor: Monitor) -> None:
        self.repository, self.turns = repository, turns
        self.admission = Admission()
        self._metrics = ModelMetrics(monitor.registry, repository, turns)

    def find(self, spec: ModelSpec) -> tuple[LoadedModel, ModelSpec]:
        """The model that a ModelSpec asks for, and a ModelSpec that names its version."""
        if not spec.name:
            raise invalid("The request names no model in model_spec.")
        if spec.HasField("version_label"):
            raise invalid(f"Unknown version label {spec.version_label[:100]!r}.")
        served = self.repository.served(spec.name)
        if not served:
            raise _no_model(spec)
        note(model=spec.name)
        number = spec.version.value if spec.HasField("version") else served.number
        model = (
            served.model if number == served.number else self.repository.previous(spec.name, number)
        )
        if not model:
            raise not_found(f"Version {number} is not served; {served.number} is.")
        note(version=number)
        return model, ModelSpec(name=spec.name, version={"value": number})

    def predict(
        self, model: LoadedModel, spec: ModelSpec, images: Sequence[bytes], is_wanted: IsWanted
    ) -> Tensors:
        """A batch runs in parts. Between them others get a turn, and the caller may have left."""
        if len(images) > MAX_IMAGES_PER_REQUEST:
            raise invalid(
                f"A request takes {MAX_IMAGES_PER_REQUEST} images at most, not {len(images)}."
            )
        costs = [image_cost(image, model.input_size) for image in images]
        memory, answers = [cost.memory for cost in costs], []
        with self.admission.image(max((cost.pixels for cost in costs), default=0)):
            for part in _parts(memory, IMAGES_PER_GPU_RUN if model.has_gpu else 1):
                with self.turns.take(sum(memory[part]), is_wanted), _naming_the_bad(images, part):
                    answers.append(model.run(images[part], spec.signature_name, is_wanted))
        outputs = {name: np.concatenate([one[name] for one in answers]) for name in answers[0]}
        note(images=len(images))
        self._metrics.observe(spec.name, spec.version.value, outputs)
        return outputs

    def status(self, spec: ModelSpec) -> list[VersionStatus]:
        versions = self.repository.versions(spec.name)
        if not versions:
            raise _no_model(spec)
        if spec.HasField("version"):
            versions = [version for version in versions if version.number == spec.version.value]
        if not versions:
            raise not_found(f"{spec.name} has no version {spec.version.value}.")
        return versions


@contextmanager
def _naming_the_bad(images: Sequence[bytes], part: slice) -> Iterator[None]:
    """TensorFlow's decoders say neither which image they refuse nor, mostly, why."""
    try:
        yield
    except ModelError as error:
        if status_code(error) != StatusCode.INVALID_ARGUMENT:
            raise
        causes = {index: _flaw(images[index]) for index in range(len(images))[part]}
        index = max(causes, key=lambda index: bool(causes[index]), default=0)
        place = f"Image {index + 1} of {len(images)}" if images[1:] else "The image"
        raise invalid(f"{place} {causes.get(index) or f'was refused: {error}'}") from None


def _flaw(content: bytes) -> str:
    if not content.startswith((b"\xff\xd8\xff", b"\x89PNG")):
        return "is neither a JPEG nor a PNG."
    is_cut = b"IEND" not in content if content.startswith(b"\x89PNG") else not has_end(content)
    return "is cut short: its end is missing." if is_cut else ""


def _parts(memory: list[int], most: int) -> Iterator[slice]:
    """Up to `most` small images, or one large one. An empty batch is one empty part."""
    start = 0
    for index in range(1, len(memory)):
        if index - start == most or sum(memory[start : index + 1]) > SMALL_PIXELS:
            yield slice(start, index)
            start = index
    yield slice(start, len(memory))


def _no_model(spec: ModelSpec) -> Refusal:
    return not_found(f"No model named {spec.name[:200]!r} is served.")
