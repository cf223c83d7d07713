"""Images, boxes and labels, and the paths of the work folder. Imports no TensorFlow."""
