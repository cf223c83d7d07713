"""The example of docs/training.md, Faster R-CNN and ssd_dino, through the loop and the export."""

import re
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from command_support import built_once
from training_support import trainer_arguments, write_records

from shelfsight.serving.runtime.check import check_in_fresh_process
from shelfsight.storage.version import NETWORK, ModelVersion
from shelfsight.support.errors import InputError
from shelfsight.trainer_module.launch.job import Job
from shelfsight.trainer_module.models.building import arrays_of, assign, build_detector
from shelfsight.trainer_module.models.presets import DETECTORS
from shelfsight.trainer_module.models.trained import read_source
from shelfsight.trainer_module.options import TrainingOptions
from shelfsight.trainer_module.run import describe_job, run_fn
from shelfsight.trainer_module.training.checkpoints import latest
from shelfsight.trainer_module.training.start import starting_detector

MANUAL = Path(__file__).parents[2] / "docs/training.md"


@pytest.fixture(scope="module", params=["own", "faster_rcnn", "ssd_dino"])
def job(request, sample_folder, tmp_path_factory):
    """Of a finished training."""

    def train(folder):
        write_records(sample_folder, folder, 64)
        (file := folder / "mine.py").write_text(re.findall(r"(?s)```python\n(.*?)```", text)[0])
        choice = {"module_file": file} if request.param == "own" else {"model": request.param}
        run_fn(trainer_arguments(folder, folder, input_size=64, steps=40, **choice))

    text = MANUAL.read_text()
    folder = built_once(tmp_path_factory, f"detector-{request.param}", train)
    return Job.model_validate_json((folder / "run/job.json").read_bytes())


def test_it_learns_in_every_layer_that_may(job):
    losses = latest(job.checkpoint_dir).history.losses["class"]
    assert losses[-1] < 0.8 * losses[0]
    start, end = arrays_of(starting_detector(job)[0]), read_source(job.model_dir)[1].arrays
    assert start.keys() == end.keys()
    same = [name for name in start if np.array_equal(start[name], end[name])]
    too_large = ("proposals.stride16.offsets", "proposals.stride32.offsets")  # For these images.
    assert [
        name for name in same if not name.startswith(("conv_stem", "blocks", "dino", *too_large))
    ] == []
    if job.options.module_file:
        parts = {name.rpartition(".")[2] for name in start}
        assert parts == {"kernel", "bias", "gamma", "beta", "moving_mean", "moving_variance"}


def test_the_export_computes_what_the_checkpoint_does(job):
    detector = build_detector(job.options, len(job.classes))
    assert assign(detector, read_source(max(job.checkpoint_dir.glob("step-*")))[1].arrays) == []
    pixels = np.random.default_rng(0).integers(0, 256, (2, 64, 64, 3), np.uint8)
    model = tf.saved_model.load(str(job.model_dir))
    served = model.signatures[NETWORK](pixels=pixels)
    boxes, scores = detector.candidates(tf.cast(pixels, tf.float32))
    # Proposals with nearly equal scores may change places, so only the first are compared.
    np.testing.assert_allclose(served["boxes"][:, :5], boxes[:, :5], atol=1e-3)
    np.testing.assert_allclose(served["scores"][:, :5], scores[:, :5], atol=1e-3)


def test_it_passes_the_serving_check_with_litert_or_without(job):
    assert ModelVersion(job.model_dir).lite_network_file.exists() == (
        job.options.model != "faster_rcnn"
    )
    check_in_fresh_process(job.model_dir)


def test_fine_tuning_starts_from_every_weight_and_moves_classes_by_name(job, tmp_path):
    options = job.options.model_dump() | {"fine_tune_from": job.model_dir}
    again = describe_job(trainer_arguments(job.log_dir.parent, tmp_path, **options))
    detector, note = starting_detector(again.model_copy(update={"classes": job.classes[::-1]}))
    assert note is None
    started, slots = arrays_of(detector), [0, *range(len(job.classes), 0, -1)]
    for name, array in read_source(job.model_dir)[1].arrays.items():
        assert np.array_equal(started[name], array[..., slots] if "classes" in name else array)


@pytest.mark.parametrize("model", DETECTORS)
def test_each_stock_detector_has_a_graph_in_a_gpus_precision(model, monkeypatch):
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: ["GPU"])
    try:
        detector = build_detector(TrainingOptions(model=model), 2, "mixed_bfloat16")
    finally:
        keras.config.set_dtype_policy("float32")
    assert detector.compute_dtype == "bfloat16"
    images = tf.TensorSpec([1, *[TrainingOptions(model=model).input_size] * 2, 3])
    traced = tf.function(detector.candidates, autograph=False).get_concrete_function(images)
    assert [x.dtype for x in traced.structured_outputs] == [tf.float32, tf.float32]


def own_options(folder, code, **more):
    (folder / "mine.py").write_text(f"import keras\nimport tensorflow as tf\n{code}")
    return TrainingOptions(
        model="ssd_mobile", module_file=folder / "mine.py", input_size=64, **more
    )


def test_a_module_file_with_no_detector_keeps_the_stock_one(tmp_path):
    options = own_options(tmp_path, "def run_fn(fn_args): ...")
    assert type(build_detector(options, 2)).__name__ == "SsdMobile"
    with pytest.raises(InputError, match="defines Mine"):
        build_detector(options.model_copy(update={"detector_name": "Mine"}), 2)


WRONG_SHAPES = """
class detector(keras.layers.Layer):
    def __init__(self, class_count, input_size): super().__init__()
    def losses(self, images, truth): return {}
    def candidates(self, images): return tf.zeros((2, 9, 4)), tf.zeros((2, 9, 3))
"""


@pytest.mark.parametrize(
    "code, message",
    [
        ("detector = lambda *_: keras.layers.Dense(1)", "with `losses` and `candidates`"),
        (WRONG_SHAPES, r"scores \[N, K, 2\] .* not \(2, 9, 4\) and \(2, 9, 3\)"),
    ],
)
def test_a_detector_that_breaks_the_interface_is_refused_before_training(tmp_path, code, message):
    with pytest.raises(InputError, match=message):
        build_detector(own_options(tmp_path, code), 2)
