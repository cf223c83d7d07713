"""Milliseconds of SigLIP, DINOv2 and SAHI, as JSON: `peers.py SHELF TILE_SIDE OVERLAP`.

It runs in an environment with torch, transformers, ultralytics and sahi. Weights are random, so
SAHI has no boxes to merge, which favours it.
"""

import json
import os
import statistics
import sys
import timeit

os.environ.update(YOLO_OFFLINE="true", YOLO_VERBOSE="false")

import torch
import transformers
from sahi import AutoDetectionModel
from sahi.predict import get_sliced_prediction
from ultralytics import YOLO


def milliseconds(work, runs):
    return 1000 * statistics.median(timeit.repeat(work, number=1, repeat=runs + 1)[1:])


def encoder(model, side):
    with torch.inference_mode():
        return milliseconds(lambda: model.eval()(torch.rand(1, 3, side, side)), 10)


def sliced(photo, side, overlap):
    """Each tile is scaled to 320 pixels, as ours are."""
    model = AutoDetectionModel.from_pretrained(
        "ultralytics",
        model=YOLO("yolo11n.yaml"),
        image_size=320,
        confidence_threshold=0.99,
        device="cpu",
    )

    def predict():
        get_sliced_prediction(photo, model, side, side, overlap, overlap, verbose=0)

    predict()
    torch.set_num_threads(os.cpu_count())  # Ultralytics leaves one core unused.
    return milliseconds(predict, 3)


if __name__ == "__main__":
    photo, side, overlap = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
    torch.set_num_threads(os.cpu_count())
    small = transformers.Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=280)
    figures = {
        "siglip": encoder(transformers.SiglipVisionModel(transformers.SiglipVisionConfig()), 224),
        "dinov2": encoder(transformers.Dinov2Model(small), 280),
        "sahi": sliced(photo, side, 0.2),
        "sahi_same_overlap": sliced(photo, side, overlap),
    }
    print(json.dumps(figures))
