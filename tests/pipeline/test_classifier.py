"""A classifier's story, with the real encoder: made on Kubeflow's steps, then changed by hand."""

import json
import os
import shutil
import threading
from types import SimpleNamespace

import grpc
import numpy as np
import pytest
import tensorflow as tf
from command_support import shelfsight
from export_support import as_the_docs_say, without_tensorflow
from kfp_support import in_processes, make_volume
from product_pictures import pack_shot, scene, write_class_folders
from serving_support import predict_request, serving, wait_until
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from shelfsight.kubeflow.cluster import Cluster
from shelfsight.kubeflow.parameters import FIELD_DEFAULTS
from shelfsight.kubeflow.steps import launch_node, start_run
from shelfsight.serving.client import Client
from shelfsight.trainer_module.models import published
from shelfsight.trainer_module.models.presets import SIGLIP

pytestmark = pytest.mark.xdist_group("classifier")

NODES = [
    *(
        "VocExampleGen",
        "SchemaGen",
        "StatisticsGen",
        "ExampleValidator",
        "AnomalyGate",
        "Transform",
    ),
    *("Trainer", "Recognizer", "Baseline", "Evaluator", "Report", "Pusher"),
]
NEW = "=Apple <juice> 果汁"


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """Version 1 has TEA from a catalogue folder. Version 2 is pushed under load, with NEW."""
    volume = make_volume(tmp_path_factory.mktemp("classifier"))
    work, photos = (
        volume / "shelfsight-runs",
        write_class_folders(volume / "photos", ["COLA", "MILK"]),
    )
    pack_shot("TEA", volume / "shots/TEA/front.png")
    (volume / "siglip.safetensors").symlink_to(published.fetch(SIGLIP))
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(volume / "empty")}
    cluster = Cluster(image="i", mount=str(volume)).model_dump_json()
    form = FIELD_DEFAULTS | {"catalog": "shots"}, {"encoder_weights": "siglip.safetensors"}
    [run] = in_processes([(start_run, cluster, "photos", *form)], offline)
    for node in NODES:
        in_processes([(launch_node, run, node)], offline)
    shutil.rmtree(volume / "shots")

    def ask(*command, status=0):
        options = {"status": status, "env": os.environ | offline}
        done = shelfsight(*command, "--json", "--workdir", work, **options)
        return json.loads(done.stdout) if done.stdout else done.stderr

    juice, answers, stop = scene("JUICE", 7, volume / "juice.jpg"), [], threading.Event()
    with serving(work) as server, Client(server.grpc, "photos") as client:

        def keep_asking():
            while not stop.wait(0.5):
                answers.extend(client.detect([juice]))

        (asker := threading.Thread(target=keep_asking)).start()
        added = ask("catalog", "add", NEW, pack_shot("JUICE", volume / "juice.png"))
        wait_until(lambda: answers[-1].version == 2 or not asker.is_alive())
        survived = asker.is_alive()
        stop.set()
        asker.join()
        yield SimpleNamespace(**locals())


def test_a_folder_for_each_class_is_converted_and_gated_on_accuracy(story):
    first = story.ask("runs")[0]
    assert first["metrics"]["accuracy"] == first["metrics"]["top5"] == 1
    assert "(accuracy)" in first["reasons"][0] and "Trainer" not in first["components"]
    [shard] = story.work.glob("runs/*/*/VocExampleGen/examples/*/Split-eval/*")
    labels = {
        (
            features["image/class/text"].bytes_list.value[0],
            *features["image/class/label"].int64_list.value,
        )
        for record in tf.data.TFRecordDataset(shard, "GZIP").as_numpy_iterator()
        for features in [tf.train.Example.FromString(record).features.feature]
    }
    assert labels == {(b"COLA", 1), (b"MILK", 2)}


def test_a_pack_shot_makes_a_version_that_names_its_product_and_no_request_fails(story):
    assert story.survived and (story.added["verdict"], story.added["version"]) == ("pushed", 2)
    before, after = story.answers[0], story.answers[-1]
    assert before.version == 1 and before.detections[0].name != NEW
    assert [(found.name, found.box) for found in after.detections] == [(NEW, (0, 0, 320, 320))]
    others = [scene(name, 8, story.volume / f"{name}.jpg") for name in ("COLA", "MILK", "TEA")]
    assert [p.detections[0].name for p in story.client.detect(others)] == ["COLA", "MILK", "TEA"]


def test_the_python_api_needs_no_tensorflow_to_classify(story):
    assert without_tensorflow(story.work / "models/photos/2", story.juice) == {NEW: 1}


def test_the_change_embedded_only_its_own_picture_and_shares_the_encoder(story):
    shards = story.work.glob("state/photos/embeddings/*/*/*.npz")
    # Two views of 6 photos and a pack shot; 4 eval photos, for both models; two of the new one.
    assert sorted(len(np.load(shard)["keys"]) for shard in shards) == [2, 4, 14]
    first, second = (story.work / f"models/photos/{number}" for number in (1, 2))
    own = [
        file.stat().st_size
        for file in second.rglob("*")
        if not file.samefile(first / file.relative_to(second))
    ]
    assert sum(own) < 15_000_000
    assert "&lt;juice&gt;" in (second / "assets.extra/report.html").read_text()


def test_embed_gives_the_vectors_that_match_compares(story):
    files = [
        scene(name, n, story.volume / f"{n}.jpg")
        for n, name in enumerate(["MILK", "MILK", "COLA"], 20)
    ]
    request = predict_request("photos", [f.read_bytes() for f in files], signature_name="embed")
    with grpc.insecure_channel(story.server.grpc) as channel:
        outputs = PredictionServiceStub(channel).Predict(request, timeout=120).outputs
    vectors = tf.make_ndarray(outputs["embeddings"])
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), [1, 1, 1], atol=1e-5)
    for other, same in ((1, True), (2, False)):
        match = story.ask("match", files[0], files[other])
        assert match["same"] == same
        assert match["similarity"] == pytest.approx(vectors[0] @ vectors[other], abs=1e-3)


def test_wrong_changes_are_refused_before_any_work(story):
    assert "no product 'soap'" in story.ask("catalog", "remove", "soap", status=2)
    assert "labelled photos" in story.ask("catalog", "remove", "milk", status=2)
    assert "can't be read" in story.ask("catalog", "add", "soap", "missing.jpg", status=2)
    again = story.ask("catalog", "add", NEW.lower(), story.volume / "juice.png")
    assert (again["verdict"], again["pushed"]) == ("already served", False)
    assert len(story.ask("runs")) == 2


def test_the_catalogue_survives_prune_and_a_new_run_and_follows_a_rollback(story):
    story.ask("prune")
    assert story.ask("catalog", "remove", "tea")["version"] == 3
    scene("MILK", 30, story.photos / "train/MILK/new.jpg")
    weights = story.volume / "siglip.safetensors"
    assert story.ask("run", story.photos, "--encoder-weights", weights)["version"] == 4
    listing = {"name": "photos", "version": 4, "products": {NEW: 1}, "classes": ["COLA", "MILK"]}
    assert story.ask("catalog", "list") == listing
    lineage = story.ask("lineage", 2)
    assert lineage["catalog_change"] == f"add 1 picture of {NEW}"
    assert lineage["recognizer"]["catalog"] == {NEW: 1, "TEA": 1}
    assert lineage["recognizer"]["weights"]["sha256"] == SIGLIP.sha256
    story.ask("rollback", "--to", 1)
    assert story.ask("catalog", "list")["products"] == {"TEA": 1}


def test_an_exported_classifier_is_one_file(story):
    result = story.ask(
        "export", "--format", "tflite", "--output", story.volume / "a.tflite", "--version", 2
    )
    assert result["metrics"]["accuracy"] == result["served_metrics"]["accuracy"] == 1
    assert as_the_docs_say(story.volume / "a.tflite", story.juice)[0][0] == NEW
