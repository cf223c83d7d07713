"""The function of TFX's Trainer. It has the model trained, and adds which photos that took."""

from typing import Any

from shelfsight.storage.paths import place
from shelfsight.storage.version import ModelVersion, starting_point
from shelfsight.support.user_code import find


def run_fn(fn_args: Any) -> None:
    config = fn_args.custom_config
    find(config["run_fn"], place)(fn_args)
    photos = starting_point(place(config["checkpoint_dir"])).training_photos()
    ModelVersion(place(fn_args.serving_model_dir)).write_training_photos(photos)
