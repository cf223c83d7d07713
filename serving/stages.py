"""How a pushed version splits `serving_default`, so that LiteRT can run the middle part."""

DECODE = "stage_decode"  # From `image_bytes` to `pixels`.
NETWORK = "stage_network"  # From `pixels` to the `boxes` and `scores` of every default box.
SUPPRESS = "stage_suppress"  # From those to the outputs of `serving_default`.
STAGES = (DECODE, NETWORK, SUPPRESS)

LITE_NETWORK = "assets.extra/network.tflite"  # Its output joins `boxes` and `scores`.
