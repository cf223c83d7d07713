"""The recognizer's figures, from the commands that users type, with no option set.

python benchmarks/recognition.py DATASETS FOLDER [store] [new-products] [speed] [--seed 0]

DATASETS holds `groceries`, `store` and `store-pack-shots`. FOLDER is new, and keeps the work.
`speed` goes on from `new-products`.
"""

import argparse
import json
import random
import shutil
import subprocess
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from accuracy import SHELFSIGHT
from PIL import Image
from serving_setup import predict, serving

from shelfsight.data.reading import read_dataset
from shelfsight.storage.embeddings import EXAMPLES, EmbeddingCache
from shelfsight.storage.recognizer import RecognizerFacts
from shelfsight.storage.workdir import Workdir
from shelfsight.support.digests import file_digest


def timed(*arguments: object) -> tuple[dict, float]:
    started = time.perf_counter()
    done = subprocess.run([SHELFSIGHT, *map(str, arguments), "--json"], stdout=subprocess.PIPE)
    result = json.loads(done.stdout)
    if done.returncode:
        print("Refused:", result["reasons"])
    return result, time.perf_counter() - started


def linked(folder: Path, **splits: list[Path]) -> Path:
    for split, sources in splits.items():
        (folder / split).mkdir(parents=True)
        for source in sources:
            (folder / split / source.name).symlink_to(source)
    return folder


def megabytes(folder: Path) -> float:
    files = (file.stat() for file in folder.rglob("*") if file.is_file())
    return sum({status.st_ino: status.st_size for status in files}.values()) / 1e6


def store(datasets: Path, folder: Path, seed: int) -> None:
    """Only the first run is timed. The others start from its cached embeddings."""
    data, shots = datasets / "store", datasets / "store-pack-shots"
    train, test = (sorted((data / split).iterdir()) for split in ("train", "test"))
    first = Workdir(folder / "store")

    def run(name: str, data: Path, *options: object) -> Workdir:
        workdir = Workdir(folder / name)
        if workdir != first:
            shutil.copytree(first.embeddings_dir("store"), workdir.embeddings_dir("store"))
        result, seconds = timed("run", data, "--name", "store", "--workdir", workdir.root, *options)
        scores = {key: round(result["metrics"][key], 3) for key in ("accuracy", "top5", "unknown")}
        print(f"{name}: {scores}, {seconds / 60:.1f} min", flush=True)
        return workdir

    run("store", data)
    run("with-pack-shots", data, "--catalog", shots)
    products = [product for product in shots.iterdir() if product.is_dir()]
    run("pack-shots-alone", linked(folder / "data-alone", train=products, test=test))
    left_out = set(random.Random(seed).sample([product.name for product in train], 21))
    train, known = ([p for p in split if p.name not in left_out] for split in (train, test))
    partial = run("21-left-out", linked(folder / "data-60", train=train, test=known))

    from shelfsight.serving.runtime.model import LoadedModel

    def loaded(workdir: Workdir) -> tuple[LoadedModel, RecognizerFacts]:
        model = LoadedModel(workdir.served("store").folder)
        cached = first.embeddings_dir("store") / model.recognizer.eval_crops_folder
        model.chain.cache = EmbeddingCache(cached, model.recognizer.encoder)
        return model, model.recognizer

    photos = [photo for product in test for photo in sorted(product.iterdir())]
    contents, names = [p.read_bytes() for p in photos], np.array([p.parent.name for p in photos])
    unknown = loaded(partial)[0].run(contents)["detection_names"][:, 0] == b"unknown"
    is_new = np.isin(names, list(left_out))
    print(f"unknown: {unknown[is_new].mean():.1%} of the left out, ", end="")
    print(f"{unknown[~is_new].mean():.1%} of the rest")

    model, facts = loaded(first)  # `match` compares these embeddings with this threshold.
    embeddings, pairs = model.embed(contents), np.triu_indices(len(photos), 1)
    said = (embeddings @ embeddings.T)[pairs] >= facts.same_from
    same = (names[:, None] == names)[pairs]
    right = said[same].mean(), (~said[~same]).mean()
    print(f"match: {np.mean(right):.1%} right ({right[0]:.1%} of same, {right[1]:.1%} of others)")


def new_products(datasets: Path, folder: Path, seed: int) -> None:
    """Every fifth class is never boxed, and is then added from three crops of training photos."""
    data, workdir = datasets / "groceries", folder / f"new-products-{seed}"
    dataset = read_dataset(data)
    new, kept, crops = list(dataset.classes)[2::5], defaultdict(list), defaultdict(list)
    for image in dataset.images:
        photo, item = data / image.file, image.objects[0]
        if not any(each.name in new for each in image.objects):
            kept[photo.parent.name] += [photo, photo.with_suffix(".xml")]
        elif image.split == "train" and item.name in new and len(crops[item.name]) < 3:
            crops[item.name].append(folder / f"{photo.stem}.png")
            Image.open(photo).crop(item.box).save(crops[item.name][-1])

    twenty = linked(folder / f"data-20-{seed}", **kept)
    result, seconds = timed("run", twenty, "--workdir", workdir, "--seed", seed)
    before, disk = result["metrics"]["map50"], megabytes(workdir / "models")
    print(f"20 classes: map50 {before:.3f}, {seconds / 60:.1f} min, {disk:.0f} MB", flush=True)
    for name in new:
        result, seconds = timed("catalog", "add", name, *crops[name], "--workdir", workdir)
        after, disk = result["metrics"]["map50"], megabytes(workdir / "models")
        print(
            f"with {name}: map50 {after:.3f} on the 20, {seconds:.0f} s, {disk:.0f} MB", flush=True
        )
    scores = timed("evaluate", data, "--workdir", workdir)[0]["classes"]
    for title, is_new in (("the five", True), ("the others", False)):
        ap = np.mean([score["ap50"] for name, score in scores.items() if (name in new) == is_new])
        print(f"On all eval photos, {title}: map50 {ap:.3f}")


def speed(datasets: Path, folder: Path, seed: int) -> None:
    """Over gRPC, before and after 10,000 more products.

    Embedding those would take 25 minutes, so the cache gets random vectors for them, which lie
    about as far from the mean as real ones.
    """
    workdir, many = Workdir(folder / f"new-products-{seed}"), folder / "many-products"
    [name], random = workdir.names(), np.random.default_rng(0)
    before = workdir.served(name)
    cache = EmbeddingCache(
        workdir.embeddings_dir(name) / EXAMPLES, RecognizerFacts.of(before).encoder
    )
    from shelfsight.trainer_module.recognizing.gallery import Example

    shards = workdir.embeddings_dir(name).glob(f"{EXAMPLES}/*/*.npz")
    centre = np.vstack([np.load(shard)["features"] for shard in shards]).mean(axis=0)
    for number, vector in enumerate(
        centre + random.standard_normal((10_000, 768), np.float32) / 45
    ):
        (file := many / f"product {number}/1.png").parent.mkdir(parents=True)
        Image.frombytes("RGB", (4, 4), random.bytes(48)).save(file)
        cache[Example("", file_digest(file)).key] = vector / np.linalg.norm(vector)
    cache.save()
    options = "--catalog", many, "--tolerance", 1, "--seed", seed, "--workdir", workdir.root
    result, seconds = timed("run", folder / f"data-20-{seed}", *options)
    assert result["pushed"]
    print(f"10,000 more products: map50 {result['metrics']['map50']:.3f}, {seconds:.0f} s")

    dataset = read_dataset(datasets / "groceries").only("eval")
    photos = [(dataset.root / i.file).read_bytes() for i in dataset.images if len(i.objects) == 3]
    with serving(before.folder) as few, serving(workdir.served(name).folder) as all_products:
        times = defaultdict(list)
        for photo in photos:
            for title, server in (("25 products", few), ("10,025 products", all_products)):
                with server.connect() as channel:
                    started = time.perf_counter()
                    predict(channel, photo)
                    times[title].append(1000 * (time.perf_counter() - started))
    for title, taken in times.items():
        print(f"{title}, {len(taken)} photos of three: median {np.median(taken):.0f} ms, ", end="")
        print(f"mean {np.mean(taken):.0f} ms")


def main() -> None:
    parts = {"store": store, "new-products": new_products, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for part in arguments.parts:
        parts[part](arguments.datasets.resolve(), arguments.folder.resolve(), arguments.seed)


if __name__ == "__main__":
    main()
