from itertools import islice
from types import SimpleNamespace

import numpy as np
import tensorflow as tf
from training_support import record, write_split

from shelfsight.trainer_module.inputs.batches import training_batches
from shelfsight.trainer_module.inputs.pool import pooled_batches
from shelfsight.trainer_module.launch.job import Job
from shelfsight.trainer_module.options import TrainingOptions

BOX = [(0.2, 0.2, 0.8, 0.8)]
PLAIN = dict.fromkeys(["flip", "color", "zoom_out", "crop", "mosaic"], False)


def grey(value):
    return np.full((64, 64, 3), value, np.uint8)


def files(folder, records):
    write_split(folder, records)
    return [str(file) for file in folder.iterdir()]


def stream(folder, batches, steps_done=0, workers=1, worker=0, seed=0):
    """The numbers of the images in each batch."""
    job = SimpleNamespace(
        options=TrainingOptions(
            model="ssd_mobile", input_size=64, batch_size=4, seed=seed, **PLAIN
        ),
        train_files=files(folder, [record(grey(n), BOX, [1], ["a"]) for n in range(10)]),
        train_images=10,
        tiling=None,
        steps=100,
    )
    context = tf.distribute.InputContext(workers, worker, workers)
    dataset = training_batches(job, steps_done, context).take(batches)
    return np.array([images[:, 9, 9, 0] for images, _ in dataset]).round().astype(int)


def test_each_epoch_has_every_image_in_an_order_of_its_own(tmp_path):
    first, second = stream(tmp_path, 5).reshape(2, 10).tolist()
    assert sorted(first) == sorted(second) == list(range(10))
    assert first != second
    assert first != stream(tmp_path, 5, seed=1).flatten()[:10].tolist()


def test_workers_divide_each_batch_and_resume_where_it_was(tmp_path):
    whole = stream(tmp_path, 7)
    for worker in (0, 1):
        part = stream(tmp_path, 4, steps_done=3, workers=2, worker=worker)
        assert part.tolist() == whole[3:, worker::2].tolist()


def test_the_last_fifth_of_the_steps_sees_whole_photos(tmp_path):
    job = SimpleNamespace(
        options=TrainingOptions(model="ssd_mobile", input_size=64, batch_size=4),
        train_files=files(tmp_path, [record(grey(0), BOX, [1], ["a"])]),
        train_images=1,
        tiling=None,
        steps=10,
    )
    batches = training_batches(job, 0, tf.distribute.InputContext()).take(10)
    whole = [np.allclose(truth.boxes[:, 0], BOX, atol=1e-6) for _, truth in batches]
    assert whole == [False] * 8 + [True] * 2


def test_tiles_show_their_boxes_and_resume_where_they_were(tmp_path):
    def photo(number):
        pixels = np.zeros((400, 600, 3), np.uint8)
        pixels[200:220, 300:330] = 160 + 10 * number
        return record(pixels, [(0.5, 0.5, 0.55, 0.55)], [1], ["a"], tiled=True)

    options = TrainingOptions(model="ssd_mobile", input_size=64, batch_size=4, color=False)
    train_files = files(tmp_path, map(photo, range(10)))
    job = SimpleNamespace(
        options=options, train_files=train_files, train_images=10, steps=40, tiling=True
    )
    whole, resumed = (
        list(training_batches(job, n, tf.distribute.InputContext()).take(12 - n)) for n in (0, 9)
    )
    assert all(np.array_equal(a[0], b[0]) for a, b in zip(whole[9:], resumed, strict=True))
    shown = [
        (x, box)
        for xs, truth in whole
        for x, box in zip(xs, truth.boxes[:, 0], strict=True)
        if box[2]
    ]
    assert 24 <= len(shown) < 48
    for pixels, box in shown:
        rows, columns = np.nonzero(pixels[..., 0] > 130)
        np.testing.assert_allclose(
            (rows.min(), columns.min(), rows.max() + 1, columns.max() + 1), 64 * box, atol=2
        )


def test_a_pool_freezes_each_image_once_and_resumes_where_it_was(tmp_path, monkeypatch):
    monkeypatch.setattr("shelfsight.trainer_module.inputs.pool._POOL_PIXELS", 8 * 64**2)
    job = Job.model_construct(
        options=TrainingOptions(model="ssd_dino", input_size=64, batch_size=4, **PLAIN),
        train_files=files(tmp_path, [record(grey(n), BOX, [1], ["a"]) for n in range(12)]),
        train_images=12,
        steps=30,
    )

    def numbers(done):
        batches = pooled_batches(lambda x: x[:, 9, 9, 0], job, done, tf.distribute.InputContext())
        return np.rint([frozen for frozen, _ in islice(batches, 30 - done)])

    whole = numbers(0)
    assert np.unique(whole, return_counts=True)[1].tolist() == [10] * 12
    assert len(np.unique(whole[:20])) == 8
    assert all(np.array_equal(numbers(done), whole[done:]) for done in (5, 22))
