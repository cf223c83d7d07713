"""The one decode-and-resize that training and serving share."""
