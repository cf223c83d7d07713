"""From pixels to feature maps."""
