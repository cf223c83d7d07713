"""Photos and labels. Imports no TensorFlow."""
