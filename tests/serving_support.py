"""Real server processes, and a tiny model whose answers the tests know in advance."""

import io
import json
import re
import shutil
import socket
import struct
import subprocess
import tempfile
import time
import zlib
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pillow_heif
from command_support import COMMAND
from PIL import Image

pillow_heif.register_heif_opener()  # Lets Pillow write HEIC.

DEADLINE = 180
MARKUP = "<img src=x onerror=window.hacked=1>"

# What the tiny model finds in photo(), from the best score down. The first box is measured.
RED_BOX = (40, 16, 120, 48)
FOUND = [
    ("red", 0.9, RED_BOX),
    (MARKUP, 0.7, (80, 40, 160, 80)),
    ("手表", 0.55, (0, 60, 40, 80)),
    ("red", 0.3, (0, 0, 16, 8)),
]


def photo(format="PNG", turned=False, size=(160, 80)):
    """A red rectangle on white. If turned, it is stored sideways, as a phone would."""
    image, exif, file = Image.new("RGB", size, "white"), Image.Exif(), io.BytesIO()
    image.paste("red", RED_BOX)
    if turned:
        image, exif[0x0112] = image.transpose(Image.Transpose.ROTATE_90), 6
    image.save(file, format, quality=98, **({"exif": exif.tobytes()} if turned else {}))
    return file.getvalue()


def blank_png(width, height, alpha=False):
    """Of any size, written without holding its pixels."""
    packer, row = zlib.compressobj(1), bytes(1 + width * (4 if alpha else 3))
    chunks = [
        b"IHDR" + struct.pack(">IIBB3x", width, height, 8, 6 if alpha else 2),
        b"IDAT" + b"".join(packer.compress(row) for _ in range(height)) + packer.flush(),
        b"IEND",
    ]
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def peak_megabytes(process):
    """The most memory that a process has held since the last call. Linux only."""
    folder = Path(f"/proc/{process.pid}")
    peak = int(re.search(r"VmHWM:\s*(\d+)", (folder / "status").read_text())[1]) / 1024
    (folder / "clear_refs").write_text("5")
    return peak


def export_tiny_model(folder, threshold):
    """Has the real signature. For the input `wait:A:B` it opens the named pipes A, then B."""
    import tensorflow as tf

    def red_box(content):
        pixels = tf.io.decode_image(content, channels=3, expand_animations=False)
        places = tf.cast(tf.where(pixels[..., 1] < 128), tf.float32)
        size = tf.cast(tf.shape(pixels)[:2], tf.float32)
        return tf.concat(
            [tf.reduce_min(places, 0) / size, (tf.reduce_max(places, 0) + 1) / size], 0
        )

    def wait(content):
        for pipe in tf.strings.split(content, ":")[1:]:
            tf.autograph.experimental.set_loop_options(parallel_iterations=1)
            tf.io.write_file(pipe, "")
        return tf.zeros([4])

    def boxes(content):
        first = wait(content) if tf.strings.substr(content, 0, 5) == "wait:" else red_box(content)
        others = [[0.5, 0.5, 1.1, 1], [0.75, 0, 1, 0.25], [0, 0, 0.1, 0.1], [0, 0, 0, 0]]
        return tf.concat([[first], others], 0)

    model = tf.Module()
    model.threshold = tf.Variable(threshold)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "image_bytes")])
    def detect(images):
        def each(value):
            return tf.repeat([value], tf.size(images), axis=0)

        return {
            "detection_boxes": tf.map_fn(boxes, images, fn_output_signature=tf.float32),
            "detection_scores": each([score for _, score, _ in FOUND] + [0]),
            "detection_classes": each([2, 1, 3, 2, 0]),
            "detection_names": each([name for name, _, _ in FOUND] + [""]),
            "num_detections": each(len(FOUND)),
            "score_threshold": each(model.threshold),
        }

    tf.saved_model.save(model, str(folder), signatures=detect)
    (folder / "assets.extra").mkdir()
    (folder / "assets.extra/report.html").write_text("<title>Report</title><h1>Tiny report</h1>")


def push(model, workdir, name, version):
    """Stages a copy and renames it in, as the Pusher does."""
    staged = shutil.copytree(model, workdir / "staged")
    (workdir / "models" / name).mkdir(parents=True, exist_ok=True)
    return staged.rename(workdir / "models" / name / str(version))


def predict_request(name, images, **spec):
    import tensorflow as tf
    from tensorflow_serving.apis.predict_pb2 import PredictRequest

    inputs = {"image_bytes": tf.make_tensor_proto(images, tf.string)}
    return PredictRequest(model_spec={"name": name, **spec}, inputs=inputs)


def wait_until(condition):
    deadline = time.monotonic() + DEADLINE
    while not (result := condition()):
        assert time.monotonic() < deadline, "The condition never came true"
        time.sleep(0.05)
    return result


@contextmanager
def dead_address():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


@contextmanager
def running(*arguments, **settings):
    """A `serve` or `web` process that is listening: .grpc, .url, .output(), .visits()."""
    with tempfile.NamedTemporaryFile() as log, tempfile.NamedTemporaryFile() as access_log:
        command = [COMMAND, *map(str, arguments)]
        process = subprocess.Popen(command, stdout=access_log, stderr=log, **settings)

        def output():
            return Path(log.name).read_text()

        def visits():
            return [json.loads(line) for line in Path(access_log.name).read_text().splitlines()]

        def announcement():
            assert process.poll() is None, output()
            return re.search(r"Listening: (?:gRPC on (\S+),)?.* (http\S+)\n", output())

        try:
            grpc, url = wait_until(announcement).groups()
            yield SimpleNamespace(grpc=grpc, url=url, process=process, output=output, visits=visits)
        finally:
            process.kill()
            process.wait()


def serving(workdir, *options, **settings):
    ports = "--port", 0, "--rest-port", 0
    return running("serve", "--workdir", workdir, *ports, *options, **settings)
