"""Starting the workers of a training, and hearing from them. No TensorFlow."""
