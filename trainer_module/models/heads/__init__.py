"""From feature maps to losses and to boxes with scores."""
