"""The fields of TF Serving's Predict messages that the client uses.

The stock stubs import all of TensorFlow, which costs seconds and hundreds of megabytes. On the
wire only field numbers and types count, and these are those of predict.proto and tensor.proto.
"""

from typing import Any

from google.protobuf import descriptor_pb2, message_factory

PREDICT_METHOD = "/tensorflow.serving.PredictionService/Predict"
DT_STRING = 7

# TF Serving can't list its models. Ours names them, as JSON, in a failed call's metadata.
MODELS_KEY = "shelfsight-models"

_MESSAGES = {
    "Int64Value": ["int64 value 1"],
    "ModelSpec": ["string name 1", "Int64Value version 2"],
    "Dimension": ["int64 size 1"],
    "Shape": ["repeated Dimension dim 2"],
    "Tensor": [
        "int32 dtype 1",
        "Shape tensor_shape 2",
        "repeated float float_val 5",
        "repeated bytes string_val 8",
    ],
    "NamedTensor": ["string key 1", "Tensor value 2"],  # A map is a list of these.
    "PredictRequest": ["ModelSpec model_spec 1", "repeated NamedTensor inputs 2"],
    "PredictResponse": ["repeated NamedTensor outputs 1", "ModelSpec model_spec 2"],
}


def _build_classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(
        name="shelfsight/wire.proto", package="shelfsight", syntax="proto3"
    )
    for message_name, declarations in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for declaration in declarations:
            *repeated, kind, name, number = declaration.split()
            label = "LABEL_REPEATED" if repeated else "LABEL_OPTIONAL"
            if kind in _MESSAGES:
                typed = {"type": "TYPE_MESSAGE", "type_name": f".shelfsight.{kind}"}
            else:
                typed = {"type": f"TYPE_{kind.upper()}"}
            message.field.add(name=name, number=int(number), label=label, **typed)
    return message_factory.GetMessages([file])


_classes = _build_classes()
PredictRequest = _classes["shelfsight.PredictRequest"]
PredictResponse = _classes["shelfsight.PredictResponse"]
