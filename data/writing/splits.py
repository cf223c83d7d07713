"""What other tools call our splits."""

NAMES = {"train": "train", "eval": "val"}
