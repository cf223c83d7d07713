import json
import logging
import os
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorflow import make_ndarray
from training_support import trainer_arguments, write_records

from shelfsight.data.annotation import Dataset, LabelledImage, LabelledObject
from shelfsight.storage.version import starting_point
from shelfsight.support.environment import REQUIRED_GPUS
from shelfsight.support.errors import ShelfsightError
from shelfsight.trainer_module import worker
from shelfsight.trainer_module.config import trainer_config
from shelfsight.trainer_module.launch.job import Job
from shelfsight.trainer_module.launch.processes import local_workers
from shelfsight.trainer_module.models.trained import TrainedWeights
from shelfsight.trainer_module.options import TrainingOptions
from shelfsight.trainer_module.run import describe_job, run_fn, run_job

SMALL = {"input_size": 64, "batch_size": 4}
PARENT = """
import pathlib, sys, time
from shelfsight.trainer_module.launch.job import Job
from shelfsight.trainer_module.launch.processes import local_workers
job = Job.model_validate_json(pathlib.Path(sys.argv[1]).read_text())
with local_workers(job):
    time.sleep(600)
"""


@pytest.fixture(scope="module")
def records(sample_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    write_records(sample_folder, folder, 64)
    return folder


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def workers_of(pid):
    return [p for p in psutil.Process(pid).children() if worker.__name__ in p.cmdline()]


def test_after_kill_9_it_resumes_to_the_model_of_an_unbroken_run(training, tmp_path, caplog):
    """So the same seed gives the same model."""
    unbroken = Job.model_validate_json((training / "run/job.json").read_text())
    options = unbroken.options.model_dump() | {"checkpoint_seconds": 0.2}
    arguments = trainer_arguments(training, tmp_path, **options)
    job = describe_job(arguments)
    photos = starting_point(job.checkpoint_dir).training_photos_file
    photos.parent.mkdir(parents=True)
    photos.write_bytes(b"\0photos\0")
    job.log_dir.mkdir()
    job.file.write_text(job.model_dump_json())
    with subprocess.Popen([sys.executable, "-c", PARENT, job.file]) as parent:
        try:
            wait_until(lambda: any(job.checkpoint_dir.glob("step-000000[2-9]*")))
            (process,) = workers_of(parent.pid)
        finally:
            parent.kill()
    wait_until(lambda: has_ended(process))
    assert not job.model_dir.exists()

    with caplog.at_level(logging.INFO, "shelfsight.progress"):
        run_fn(arguments)
    assert caplog.messages[0] == "Training on the CPU."
    assert caplog.messages[1].startswith("Resuming from the checkpoint of step")
    assert caplog.records[2].progress["step"] > 20
    assert caplog.records[-1].progress["step"] == job.steps
    start, *kept = sorted(job.checkpoint_dir.iterdir())
    assert (start.name, len(kept)) == ("start", 5)
    assert TrainedWeights.load(kept[0]).training_photos == photos.read_bytes()
    resumed, expected = (
        TrainedWeights.load(j.model_dir / "assets.extra/weights.npz") for j in (job, unbroken)
    )
    for name, array in expected.arrays.items():
        assert np.array_equal(resumed.arrays[name], array), name
    assert json.loads((job.log_dir / "history.json").read_text())["steps"][:3] == [1, 10, 20]


def test_other_data_options_code_or_weights_have_other_checkpoints(tmp_path, monkeypatch):
    def folder(sha256="1", top=1, name="a", split="eval", **options):
        labelled = LabelledImage(
            "a", "train", 9, 9, (LabelledObject(name, (0, top, 9, 9)),), sha256
        )
        images = (labelled, LabelledImage("b", split, 9, 9, (), "3"))
        config = trainer_config(
            TrainingOptions(**{"model": "ssd_mobile"} | options),
            Dataset(tmp_path, images, ()),
            tmp_path,
        )
        return config["checkpoint_dir"]

    folders = [folder(), folder(sha256="2"), folder(top=2), folder(name="b"), folder(split="train")]
    folders += [folder(steps=5), folder(flip=False)]
    assert folder() == folder(checkpoint_seconds=5)
    for digest in ("source_digest", "file_digest"):
        monkeypatch.setattr(f"shelfsight.trainer_module.config.{digest}", lambda *_: "other")
        folders.append(folder())
    assert len(set(folders)) == 9


def test_two_workers_train_together_and_one_dying_ends_both(records, tmp_path):
    job = describe_job(trainer_arguments(records, tmp_path, workers=2, steps=10**6, **SMALL))
    workers = []

    def kill_one(message):
        if not workers and getattr(message, "progress", {"step": 0})["step"] >= 10:
            workers.extend(workers_of(os.getpid()))
            workers[1].kill()

    log = logging.getLogger("shelfsight.progress")
    log.setLevel(logging.INFO)
    log.addFilter(kill_one)
    try:
        with pytest.raises(ShelfsightError, match="was killed|Training stopped"):
            run_job(job, local_workers)
    finally:
        log.removeFilter(kill_one)
    assert [has_ended(process) for process in workers] == [True, True]
    assert len(list(job.log_dir.glob("events.*"))) == 1, "only the chief writes"


@pytest.mark.slow
@pytest.mark.parametrize("fate", ["kill", "suspend"])
def test_with_parameter_servers_it_outlasts_a_worker(records, tmp_path, caplog, fate):
    options = {"workers": 2, "parameter_servers": 1, "steps": 400, "checkpoint_seconds": 600}
    job = describe_job(trainer_arguments(records, tmp_path, **options, **SMALL))
    workers, went_on = [], []
    deadline = threading.Timer(300, lambda: [worker.kill() for worker in workers])
    deadline.daemon = True

    def disturb(message):
        step = getattr(message, "progress", {"step": 0})["step"]
        if not workers and step >= 10:
            found = workers_of(os.getpid())
            workers.extend(p for p in found if '"type": "worker"' in p.environ()["TF_CONFIG"])
            getattr(workers[0], fate)()
            deadline.start()
        elif fate == "suspend" and step >= 50 and not went_on:
            went_on.append(workers[0].status())
            workers[0].resume()
        return True

    caplog.handler.addFilter(disturb)
    with caplog.at_level(logging.INFO, "shelfsight.progress"):
        run_job(job, local_workers)
    caplog.handler.removeFilter(disturb)
    deadline.cancel()
    assert went_on == [psutil.STATUS_STOPPED] * (fate == "suspend")
    assert any("The others go on" in line for line in caplog.messages) == (fate == "kill")
    history = json.loads((job.log_dir / "history.json").read_text())
    assert history["steps"][-1] == 400
    assert history["losses"]["class"][-1] < 0.7 * history["losses"]["class"][0]
    assert (job.model_dir / "saved_model.pb").exists() and all(map(has_ended, workers))


def test_a_loss_that_is_not_finite_stops_the_run(records, tmp_path):
    with pytest.raises(ShelfsightError, match="not finite at step .* lower --learning-rate"):
        run_fn(trainer_arguments(records, tmp_path, learning_rate=1e30, steps=20, **SMALL))
    assert not (tmp_path / "model").exists()


def test_a_missing_gpu_stops_the_run_before_its_first_step(records, tmp_path, monkeypatch):
    monkeypatch.setenv(REQUIRED_GPUS, "64")
    with pytest.raises(ShelfsightError, match="--gpus asks for 64 GPUs"):
        run_fn(trainer_arguments(records, tmp_path, steps=1, **SMALL))
    assert not (tmp_path / "checkpoints").exists()


def test_tensorboard_shows_the_training(training):
    events = EventAccumulator(str(training / "run"), {"tensors": 0}).Reload()

    def values(tag):
        return [make_ndarray(event.tensor_proto) for event in events.Tensors(tag)]

    losses = values("loss/total")
    assert losses[-1] < 0.6 * losses[0]
    history = json.loads((training / "run/history.json").read_text())
    assert losses == pytest.approx(history["losses"]["total"])
    assert values("learning_rate")[-1] == pytest.approx(4e-5)
    assert min(values("images_per_second")) > 0
    assert values("eval/map50")[-1] > max(0.3, values("eval/map50")[0])
    assert [png[:4] for png in values("augmented")[0][2:]] == [b"\x89PNG"] * 8
