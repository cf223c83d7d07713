"""Stops the run at an anomaly, which ExampleValidator only writes down."""

from tensorflow_metadata.proto.v0 import anomalies_pb2
from tfx.components.example_validator.executor import DEFAULT_FILE_NAME
from tfx.dsl.component.experimental.annotations import InputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types import artifact_utils
from tfx.types.standard_artifacts import ExampleAnomalies

from shelfsight.storage.paths import place
from shelfsight.support.errors import InputError
from shelfsight.support.terminal import printable


@component
def AnomalyGate(anomalies: InputArtifact[ExampleAnomalies], code: Parameter[str]) -> None:
    found = []
    for split in artifact_utils.decode_split_names(anomalies.split_names):
        file = place(artifact_utils.get_split_uri([anomalies], split)) / DEFAULT_FILE_NAME
        result = anomalies_pb2.Anomalies.FromString(file.read_bytes())
        for feature, anomaly in sorted(result.anomaly_info.items()):
            found.append(f"{split} split, {feature}: {anomaly.description}")
        if result.HasField("dataset_anomaly_info"):
            found.append(f"{split} split: {result.dataset_anomaly_info.description}")
        if result.data_missing:
            found.append(f"{split} split: It has no records.")
    if found:
        heading = "The records do not fit the schema, so nothing was trained:"
        raise InputError("\n  ".join([heading, *map(printable, found)]))
