"""Runs of the real DAG in this process, with a trainer whose model has a known score.

With `seed=N` the model finds the boxes in N of the four eval images, so its map50 is N / 4.
"""

import json
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from scripted_model import photo, write_folder, write_model

from shelfsight.data.annotation import Detection, LabelledObject
from shelfsight.pipeline.config.loading import load_config
from shelfsight.pipeline.local.runner import run_locally
from shelfsight.pipeline.plan import plan_run
from shelfsight.pipeline.promotion import plan_promotion
from shelfsight.storage.rollback import roll_back
from shelfsight.storage.workdir import Workdir

BOX = (30, 20, 130, 120)
SECOND_BOX = (150, 20, 250, 120)
STEPS = 7


def write_shop(folder, classes=("can",)):
    files = [f"{split}/{number}.png" for split in ("test", "train") for number in range(4)]
    labels = list(map(LabelledObject, classes, (BOX, SECOND_BOX)))
    return write_folder(folder, {file: (photo(n), labels) for n, file in enumerate(files)})


def scripted_run_fn(fn_args):
    found, classes = fn_args.custom_config["options"]["seed"], fn_args.custom_config["classes"]
    boxes = [
        Detection(name, 0.9, box) for name, box in zip(classes, (BOX, SECOND_BOX), strict=False)
    ]
    answers = {photo(n): boxes * (n < found) for n in range(8)}
    write_model(Path(fn_args.serving_model_dir), classes, answers)
    history = {"steps": [1, STEPS], "losses": {"total": [2.0, 1.0]}}
    Path(fn_args.model_run_dir, "history.json").write_text(json.dumps(history))
    Path(fn_args.custom_config["checkpoint_dir"], f"step-{STEPS:08}.npz").write_bytes(bytes(1000))


@contextmanager
def scripted(run_fn=scripted_run_fn, check=lambda folder, image: None):
    """With `check=None`, the Pusher checks the model for real, which takes seconds."""
    from tfx.utils import import_utils

    from shelfsight.components import pusher

    # TFX reloads the module of a function that it is given by path, which would undo a patch there.
    def find(module, name, real=import_utils.import_func_from_module):
        return (lambda inputs: inputs) if name == "preprocessing_fn" else real(module, name)

    with (
        patch.object(import_utils, "import_func_from_module", find),
        patch("shelfsight.trainer_module.run.run_fn", run_fn),
        patch.object(pusher, "check_in_fresh_process", check or pusher.check_in_fresh_process),
    ):
        yield


def scripted_run(data, workdir, **flags):
    with scripted(**{key: flags.pop(key) for key in ("run_fn", "check") if key in flags}):
        return run_locally(
            plan_run(
                load_config(
                    data, workdir, None, {"recognizer": "off", "model": "ssd_mobile"} | flags
                )
            )
        )


def scripted_promotion(workdir, run_id, **flags):
    with scripted():
        return run_locally(plan_promotion(Workdir(workdir), None, run_id, flags))


def unchecked_rollback(workdir, to=None, name=None):
    return roll_back(workdir, name, to, check=lambda folder: None)


def executed(run):
    return {name for name, step in run.components.items() if not step.cached}
