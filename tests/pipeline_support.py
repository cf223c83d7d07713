"""Runs of the real DAG in this process, with a trainer whose model has a known score.

With `seed=N` the model finds the box in N of the four eval images, so its map50 is N / 4.
"""

import json
from pathlib import Path
from unittest.mock import patch

from scripted_model import photo, write_folder, write_model

from shelfsight.data.annotation import Detection, LabelledObject
from shelfsight.pipeline.config import load_config
from shelfsight.pipeline.local import run_pipeline

BOX = (30, 20, 130, 120)
STEPS = 7


def write_shop(folder):
    files = [f"{split}/{number}.png" for split in ("test", "train") for number in range(4)]
    labels = [LabelledObject("can", BOX)]
    return write_folder(folder, {file: (photo(n), labels) for n, file in enumerate(files)})


def scripted_run_fn(fn_args):
    found = fn_args.custom_config["options"]["seed"]
    answers = {photo(n): [Detection("can", 0.9, BOX)] * (n < found) for n in range(4)}
    write_model(Path(fn_args.serving_model_dir), ["can"], answers)
    history = {"steps": [1, STEPS], "losses": {"total": [2.0, 1.0]}}
    Path(fn_args.model_run_dir, "history.json").write_text(json.dumps(history))
    checkpoints = Path(fn_args.custom_config["checkpoint_dir"])
    checkpoints.mkdir(parents=True, exist_ok=True)
    (checkpoints / "step.npz").write_bytes(bytes(1000))


def scripted_run(data, workdir, run_fn=scripted_run_fn, **flags):
    from tfx.utils import import_utils

    # TFX reloads the module of a function that it is given by path, which would undo a patch there.
    def find(module, name, real=import_utils.import_func_from_module):
        scripted = {"run_fn": run_fn, "preprocessing_fn": lambda inputs: inputs}
        return scripted.get(name) or real(module, name)

    with (
        patch.object(import_utils, "import_func_from_module", find),
        patch("shelfsight.components.pusher.check_in_fresh_process"),
    ):
        return run_pipeline(load_config(data, workdir, None, flags))


def executed(run):
    return {name for name, step in run["components"].items() if not step["cached"]}
