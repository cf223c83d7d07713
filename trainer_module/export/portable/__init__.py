"""A version as ONNX or TFLite files, which run with neither TensorFlow nor Shelfsight."""
