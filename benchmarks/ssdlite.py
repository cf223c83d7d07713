"""torchvision's SSDlite320 from the same ImageNet weights, on the same images and splits.

Run it in an environment of its own, with torch, torchvision, timm and pycocotools:

    shelfsight check DATA --json > labels.json
    python benchmarks/ssdlite.py DATA labels.json [--steps 250]
"""

import argparse
import json
import time
from functools import partial
from pathlib import Path

import timm
import torch
import torchvision
from PIL import Image, ImageOps
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torchvision import tv_tensors
from torchvision.models.detection import ssdlite
from torchvision.models.detection.anchor_utils import DefaultBoxGenerator
from torchvision.models.detection.ssd import SSD
from torchvision.transforms import v2

SIDE, BATCH = 320, 16
RESIZE = v2.Compose([v2.ToImage(), v2.Resize((SIDE, SIDE))])
AUGMENT = v2.Compose(
    [
        v2.RandomAffine(0, translate=(0.1, 0.1), scale=(0.7, 1.4), fill=114, interpolation=2),
        v2.RandomHorizontalFlip(),
        v2.ColorJitter(0.2, 0.25, 0.25, 0.025),
        v2.SanitizeBoundingBoxes(min_size=4),
    ]
)


def build(class_count: int) -> SSD:
    norm = partial(torch.nn.BatchNorm2d, eps=1e-5, momentum=0.1)
    network = torchvision.models.mobilenet_v3_large(norm_layer=norm)
    # The two libraries list the same tensors in the same order.
    published = timm.create_model("mobilenetv3_large_100.ra_in1k", pretrained=True).state_dict()
    own = network.features.state_dict()
    network.features.load_state_dict(dict(zip(own, published.values(), strict=False)))
    backbone = ssdlite._mobilenet_extractor(network, 6, norm)
    boxes = DefaultBoxGenerator([[2, 3]] * 6, min_ratio=0.2, max_ratio=0.95)
    channels = [672, 960, 512, 256, 256, 128]
    head = ssdlite.SSDLiteHead(channels, boxes.num_anchors_per_location(), class_count + 1, norm)
    settings = {"score_thresh": 0.001, "nms_thresh": 0.55, "topk_candidates": 300}
    return SSD(backbone, boxes, (SIDE, SIDE), class_count + 1, head=head, **settings)


def load(data: Path, image: dict, classes: list[str]) -> tuple[torch.Tensor, dict]:
    pixels = ImageOps.exif_transpose(Image.open(data / image["file"])).convert("RGB")
    corners = torch.tensor([item["box"] for item in image["objects"]]).float().reshape(-1, 4)
    boxes = tv_tensors.BoundingBoxes(corners, format="XYXY", canvas_size=pixels.size[::-1])
    labels = torch.tensor([classes.index(item["name"]) + 1 for item in image["objects"]])
    return RESIZE(pixels, {"boxes": boxes, "labels": labels.long()})


def train(model: SSD, examples: list, steps: int) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, steps, pct_start=0.1)
    model.to(memory_format=torch.channels_last).train()
    for _ in range(steps):
        batch = [AUGMENT(*examples[n]) for n in torch.randperm(len(examples))[:BATCH]]
        losses = model([image / 255 for image, _ in batch], [target for _, target in batch])
        optimizer.zero_grad()
        sum(losses.values()).backward()
        optimizer.step()
        schedule.step()


def as_coco(targets: list[dict], class_count: int) -> COCO:
    rows = []
    for image, target in enumerate(targets):
        for n, (left, top, right, bottom) in enumerate(target["boxes"].tolist()):
            width, height = right - left, bottom - top
            rows.append(
                {
                    "id": len(rows) + 1,
                    "image_id": image,
                    "category_id": int(target["labels"][n]),
                    "bbox": [left, top, width, height],
                    "area": width * height,
                    "iscrowd": 0,
                    "score": float(target["scores"][n]) if "scores" in target else None,
                }
            )
    coco = COCO()
    coco.dataset = {
        "images": [{"id": n} for n in range(len(targets))],
        "categories": [{"id": n + 1} for n in range(class_count)],
        "annotations": rows,
    }
    coco.createIndex()
    return coco


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--steps", type=int, default=250)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    torch.manual_seed(arguments.seed)
    labels = json.loads(arguments.labels.read_bytes())
    classes, splits = list(labels["classes"]), {"train": [], "eval": []}
    for image in labels["images"]:
        splits[image["split"]].append(load(arguments.data, image, classes))

    model, started = build(len(classes)), time.perf_counter()
    train(model, splits["train"], arguments.steps)
    minutes = (time.perf_counter() - started) / 60
    with torch.inference_mode():
        found = [model.eval()([image / 255])[0] for image, _ in splits["eval"]]
    truth = [target for _, target in splits["eval"]]
    judge = COCOeval(as_coco(truth, len(classes)), as_coco(found, len(classes)), "bbox")
    judge.evaluate()
    judge.accumulate()
    judge.summarize()
    print(f"AP50 {judge.stats[1]:.3f}, AP {judge.stats[0]:.3f}, training {minutes:.1f} minutes")


if __name__ == "__main__":
    main()
