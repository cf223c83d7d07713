import shutil

import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from scripted_model import photo, write_model
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from shelfsight.serving.runtime import trial_request
from shelfsight.serving.runtime.check import check_in_fresh_process
from shelfsight.storage.paths import place
from shelfsight.support.errors import ShelfsightError


@pytest.fixture
def with_wrong_litert(exported_model, tmp_path):
    """The LiteRT file is that of a network that gives one value throughout."""
    model = shutil.copytree(exported_model, tmp_path / "model")
    file = model / "assets.extra/network.tflite"
    interpreter = Interpreter(str(file))
    [source], [result] = interpreter.get_input_details(), interpreter.get_output_details()

    @tf.function(input_signature=[tf.TensorSpec(source["shape"], tf.float32)], autograph=False)
    def network(pixels):
        return tf.zeros(result["shape"]) + tf.reduce_min(pixels) / 255

    traced = [network.get_concrete_function()]
    file.write_bytes(tf.lite.TFLiteConverter.from_concrete_functions(traced, network).convert())
    return model


def test_a_sound_version_passes_by_its_url_with_no_image_given(exported_model):
    assert check_in_fresh_process(place(f"file://{exported_model}")) is None


def test_a_damaged_version_gives_one_line_of_cause(tiny_model, tmp_path):
    model = shutil.copytree(tiny_model, tmp_path / "model")
    (model / "saved_model.pb").unlink()
    with pytest.raises(ShelfsightError, match=r"\ASavedModel file does not exist.*\Z"):
        check_in_fresh_process(model)


def test_a_litert_network_with_other_answers_is_stopped_also_beside_a_gpu(
    with_wrong_litert, monkeypatch
):
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: [kind])
    with pytest.raises(ValueError, match="LiteRT and TensorFlow give different boxes"):
        trial_request.ask(with_wrong_litert, photo(0))


def test_a_model_that_stock_serving_would_answer_otherwise_is_stopped(exported_model, tmp_path):
    file = shutil.copytree(exported_model, tmp_path / "model") / "saved_model.pb"
    saved = SavedModel.FromString(file.read_bytes())
    outputs = saved.meta_graphs[0].signature_def["serving_default"].outputs
    outputs["detection_scores"].CopyFrom(outputs["score_threshold"])
    file.write_bytes(saved.SerializeToString())
    with pytest.raises(ShelfsightError, match="LiteRT and TensorFlow give different detections"):
        check_in_fresh_process(file.parent, photo(0))


def test_a_model_that_works_only_in_the_process_that_made_it_is_stopped(tmp_path):
    good = tf.saved_model.load(str(write_model(tmp_path / "model", ["can"], {photo(0): []})))

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def serve(image_bytes):
        through_python = tf.numpy_function(lambda images: images, [image_bytes], tf.string)
        return good.signatures["serving_default"](image_bytes=through_python)

    tf.saved_model.save(good, str(tmp_path / "model"), signatures={"serving_default": serve})
    loaded_here = tf.saved_model.load(str(tmp_path / "model")).signatures["serving_default"]
    assert loaded_here(image_bytes=tf.constant([photo(0)]))["num_detections"] == [0]

    with pytest.raises(ShelfsightError, match="pyfunc"):
        check_in_fresh_process(tmp_path / "model", photo(0))
