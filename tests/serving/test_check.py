import shutil

import pytest
import tensorflow as tf
from scripted_model import photo, write_model
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from shelfsight.serving.runtime.check import check_in_fresh_process
from shelfsight.support.errors import ShelfsightError
from shelfsight.trainer_module.weights.trained import TrainedWeights


@pytest.fixture
def examples(tmp_path):
    (tmp_path / "examples/Split-eval").mkdir(parents=True)
    example = tf.train.Example()
    example.features.feature["image/encoded"].bytes_list.value.append(photo(0))
    with tf.io.TFRecordWriter(str(tmp_path / "examples/Split-eval/0.gz"), "GZIP") as writer:
        writer.write(example.SerializeToString())
    return tmp_path / "examples"


def test_a_litert_network_with_other_answers_is_stopped(exported_model, examples, tmp_path):
    model = shutil.copytree(exported_model, tmp_path / "model")
    file = model / "assets.extra/network.tflite"
    bias = TrainedWeights.load(model / "assets.extra/weights.npz").arrays["stride32.offsets.bias"]
    assert bias.tobytes() in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(bias.tobytes(), (bias + 0.1).tobytes()))
    with pytest.raises(ShelfsightError, match="LiteRT and TensorFlow give different boxes"):
        check_in_fresh_process(model, examples)


def test_a_model_that_stock_serving_would_answer_otherwise_is_stopped(
    exported_model, examples, tmp_path
):
    file = shutil.copytree(exported_model, tmp_path / "model") / "saved_model.pb"
    saved = SavedModel.FromString(file.read_bytes())
    outputs = saved.meta_graphs[0].signature_def["serving_default"].outputs
    outputs["detection_scores"].CopyFrom(outputs["score_threshold"])
    file.write_bytes(saved.SerializeToString())
    with pytest.raises(ShelfsightError, match="LiteRT and TensorFlow give different detections"):
        check_in_fresh_process(file.parent, examples)


def test_a_model_that_works_only_in_the_process_that_made_it_is_stopped(examples, tmp_path):
    """The end-to-end test has a model pass this check."""
    good = tf.saved_model.load(str(write_model(tmp_path / "model", ["can"], {photo(0): []})))

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def serve(image_bytes):
        through_python = tf.numpy_function(lambda images: images, [image_bytes], tf.string)
        return good.signatures["serving_default"](image_bytes=through_python)

    tf.saved_model.save(good, str(tmp_path / "model"), signatures={"serving_default": serve})
    loaded_here = tf.saved_model.load(str(tmp_path / "model")).signatures["serving_default"]
    assert loaded_here(image_bytes=tf.constant([photo(0)]))["num_detections"] == [0]

    with pytest.raises(ShelfsightError, match="failed its test request.*pyfunc"):
        check_in_fresh_process(tmp_path / "model", examples)
