"""A SavedModel with the real signature that gives written-down answers, and folders to ask it."""

import io
from xml.sax.saxutils import escape

import numpy as np
from PIL import Image

ROWS = 20


def photo(number, size=(300, 200)):
    """A PNG that differs for each number."""
    content = io.BytesIO()
    Image.new("RGB", size, (150, 160 + number // 256, number % 256)).save(content, "PNG")
    return content.getvalue()


def write_folder(root, labelled):
    """`labelled` maps a file, such as "test/1.png", to its content and its LabelledObjects."""
    for file, (content, objects) in labelled.items():
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).write_bytes(content)
        xml = "".join(
            f"<object><name>{escape(o.name)}</name><difficult>{int(o.difficult)}</difficult>"
            "<bndbox><xmin>{}</xmin><ymin>{}</ymin>".format(*o.box[:2])
            + "<xmax>{}</xmax><ymax>{}</ymax></bndbox></object>".format(*o.box[2:])
            for o in objects
        )
        (root / file).with_suffix(".xml").write_text(f"<annotation>{xml}</annotation>", "utf-8")
    return root


def write_model(folder, classes, answers, trained_on=()):
    """`answers` maps an image's bytes to its Detections. Other images get none."""
    import tensorflow as tf

    shape = (len(answers) + 1, ROWS)
    table = {
        "detection_boxes": np.zeros((*shape, 4), np.float32),
        "detection_scores": np.zeros(shape, np.float32),
        "detection_classes": np.zeros(shape, np.int32),
        "detection_names": np.full(shape, "", object),
        "num_detections": np.array([*map(len, answers.values()), 0], np.int32),
    }
    for image, (content, detections) in enumerate(answers.items()):
        size = Image.open(io.BytesIO(content)).size * 2
        for row, found in enumerate(sorted(detections, key=lambda found: -found.score)):
            table["detection_boxes"][image, row] = np.divide(found.box, size)[[1, 0, 3, 2]]
            table["detection_scores"][image, row] = found.score
            table["detection_classes"][image, row] = classes.index(found.name) + 1
            table["detection_names"][image, row] = found.name

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def serve(image_bytes):
        unknown = tf.ones_like(image_bytes, tf.bool)[:, None]
        same = tf.concat([tf.equal(image_bytes[:, None], list(answers)), unknown], axis=1)
        index = tf.argmax(tf.cast(same, tf.int32), axis=1)
        return {name: tf.gather(values, index) for name, values in table.items()}

    tf.saved_model.save(tf.Module(), str(folder), signatures={"serving_default": serve})
    (folder / "assets").mkdir(exist_ok=True)
    (folder / "assets/classes.txt").write_text("".join(f"{n}\n" for n in classes), "utf-8")
    (folder / "assets.extra").mkdir(exist_ok=True)
    (folder / "assets.extra/training_images.txt").write_text("\n".join(trained_on))
    return folder
