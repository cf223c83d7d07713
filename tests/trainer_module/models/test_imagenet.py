"""The reference numbers are timm 1.0.32's own features, on the same pixels."""

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

from shelfsight.support.errors import InputError, ShelfsightError
from shelfsight.trainer_module.models import imagenet
from shelfsight.trainer_module.models.backbones.mobilenet import MobileNet
from shelfsight.trainer_module.models.building import assign
from shelfsight.trainer_module.models.detectors.ssd_vgg_300 import SsdVgg300


def with_published_weights(layer, model):
    assign(layer, imagenet.read(model, imagenet.fetch(model)))
    return layer


def photo(shared, side):
    pixels = np.asarray(Image.open(shared / "datasets/raccoon/images/raccoon-1.jpg"), np.float32)
    return pixels[None, :side, 200 : 200 + side]


def assert_features(features, mean, deviation, corner, strongest):
    features = features.numpy()[0]
    assert [features.mean(), features.std()] == pytest.approx([mean, deviation], abs=1e-3)
    assert features[0, 0, :4] == pytest.approx(corner, abs=2e-3)
    assert features[-1, 3].argsort()[::-1][:3].tolist() == strongest


def test_mobilenet_gives_the_published_features(shared):
    backbone = with_published_weights(MobileNet(), "ssd_mobile")
    _, fine, middle, coarse = backbone(photo(shared, 320))
    assert_features(fine, 0.2377, 8.7957, [3.189, 9.6899, -7.0343, -2.1752], [39, 18, 10])
    assert_features(middle, -0.179, 5.5212, [-0.9184, 6.7667, 13.9142, 7.0938], [3, 103, 70])
    assert_features(coarse, 0.2137, 1.5737, [0, -0.3365, 16.9583, 0], [371, 705, 458])


def test_vgg_gives_the_published_features_on_the_papers_maps(shared):
    detector, image = with_published_weights(SsdVgg300(20, 300), "ssd_vgg_300"), photo(shared, 300)
    maps = detector.backbone(image)
    assert [x.shape[1] for x in maps] == [38, 19, 10, 5, 3, 1]
    assert_features(maps[0], 0.207, 0.8593, [0.6734, 0, 1.5829, 0], [399, 97, 60])
    assert_features(maps[1], 0.0322, 0.0687, [0, 0, 0, 0.0394], [687, 100, 742])
    assert [x.shape for x in detector.head(maps)] == [(1, 8732, 4), (1, 8732, 21)]


def test_another_file_is_refused(tmp_path):
    save_file({"other": np.zeros(3, np.float32)}, tmp_path / "other.safetensors")
    (tmp_path / "page.safetensors").write_text("<html>Sign in</html>")
    (tmp_path / "cut.safetensors").write_bytes(imagenet.fetch("ssd_mobile").read_bytes()[:99_999])
    for name in ("other", "page", "cut", "missing"):
        with pytest.raises(InputError, match=f"{name}.safetensors is not .* timm/mobilenetv3"):
            imagenet.check("ssd_mobile", tmp_path / f"{name}.safetensors")


def test_with_no_network_it_says_how_to_get_the_weights(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(
        ShelfsightError, match="HF_ENDPOINT.*safetensors on a machine .* --weights FILE"
    ):
        imagenet.fetch("ssd_mobile")


def test_a_download_with_one_other_byte_is_refused(tmp_path, monkeypatch):
    content = bytearray(imagenet.fetch("ssd_mobile").read_bytes())
    content[-1] ^= 1
    cache = tmp_path / "models--timm--mobilenetv3_large_100.ra_in1k"
    for name, data in {"refs/main": b"abc", "snapshots/abc/model.safetensors": content}.items():
        (cache / name).parent.mkdir(parents=True)
        (cache / name).write_bytes(data)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(ShelfsightError, match="SHA-256 .* Delete .*abc/model.safetensors"):
        imagenet.fetch("ssd_mobile")
