"""The names that the client and the server agree on. wire.proto has the messages."""

PREDICT_METHOD = "/tensorflow.serving.PredictionService/Predict"

# TF Serving can't list its models. Ours names them, as JSON, in a failed call's metadata.
MODELS_KEY = "shelfsight-models"
TLS_PREFIX = "grpcs://"  # Before HOST:PORT, for a server with TLS.
