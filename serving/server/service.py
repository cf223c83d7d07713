"""What the calls of TF Serving's protocol mean, whether they come by gRPC or by REST."""

from typing import Any

import numpy as np
from tensorflow_serving.apis.model_pb2 import ModelSpec

from shelfsight.serving.runtime.model import LoadedModel
from shelfsight.serving.server.admission import Admission
from shelfsight.serving.server.refusal import Refusal, invalid, not_found
from shelfsight.serving.server.repository import Repository, Version
from shelfsight.storage.version import DEFAULT_SIGNATURE


class Service:
    def __init__(self, repository: Repository, admission: Admission) -> None:
        self.repository = repository
        self.admission = admission

    def find(self, spec: Any) -> tuple[LoadedModel, Any]:
        """The model that a ModelSpec asks for, and a ModelSpec that names its version."""
        if not spec.name:
            raise invalid("The request names no model in model_spec.")
        if spec.HasField("version_label"):
            raise invalid(f"Unknown version label {spec.version_label[:100]!r}.")
        served = self.repository.served(spec.name)
        if not served or not served.model:
            raise _no_model(spec)
        if spec.HasField("version") and spec.version.value != served.number:
            raise not_found(f"Version {spec.version.value} is not served; {served.number} is.")
        return served.model, ModelSpec(name=spec.name, version={"value": served.number})

    def predict(self, request: Any) -> tuple[dict[str, np.ndarray], Any]:
        """The outputs for a PredictRequest, and the ModelSpec of the version that gave them.

        The caller holds a turn of `admission`.
        """
        model, spec = self.find(request.model_spec)
        spec.signature_name = request.model_spec.signature_name or DEFAULT_SIGNATURE
        return model.run(request), spec

    def status(self, spec: Any) -> list[Version]:
        versions = self.repository.versions(spec.name)
        if not versions:
            raise _no_model(spec)
        if spec.HasField("version"):
            versions = [version for version in versions if version.number == spec.version.value]
        if not versions:
            raise not_found(f"{spec.name} has no version {spec.version.value}.")
        return versions


def _no_model(spec: Any) -> Refusal:
    return not_found(f"No model named {spec.name[:200]!r} is served.")
