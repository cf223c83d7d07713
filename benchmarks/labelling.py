"""What `audit` finds of mistakes that were put in, and what `label --pick` gains over chance.

python benchmarks/labelling.py audit DATA FOLDER
python benchmarks/labelling.py pick DATA MORE WORKDIR FOLDER [--seeds 0 1 2]

MORE holds further photos with their XML files, which play the person who corrects the picks.
WORKDIR serves a model of DATA. Each batch fine-tunes that, and all of the batch trains.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from shelfsight.data.reading import read_dataset
from shelfsight.data.writing import write_labelled

SHELFSIGHT = Path(sys.executable).with_name("shelfsight")
KINDS, SPOILT_SHARE, PICKED, STEPS = ("wrong_name", "missing_box", "bad_box"), 0.02, 100, 200


def ask(*arguments: object) -> dict:
    command = [SHELFSIGHT, *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)


def audit(data: Path, folder: Path) -> None:
    """The model trains on the spoilt labels, as a user's would."""
    dataset, chance = read_dataset(data), random.Random(0)
    objects = [list(image.objects) for image in dataset.images]
    places = [(n, k) for n, own in enumerate(objects) for k in range(len(own))]
    count, spoilt = round(SPOILT_SHARE * len(places)), {kind: [] for kind in KINDS}
    for number, (n, k) in enumerate(chance.sample(places, 3 * count)):
        item, kind, image = objects[n][k], KINDS[number // count], dataset.images[n]
        x0, y0, x1, y1 = item.box
        if kind == "wrong_name":
            item = replace(item, name=chance.choice(sorted(dataset.classes.keys() - {item.name})))
        elif kind == "bad_box":  # Moved by 40% of its width, towards the middle.
            shift = 0.4 * (x1 - x0) * (1 if x0 + x1 < image.width else -1)
            item = replace(item, box=(max(x0 + shift, 0), y0, min(x1 + shift, image.width), y1))
        objects[n][k] = None if kind == "missing_box" else item
        spoilt[kind].append((Path(image.file).stem, item.box))
    images = [
        replace(i, objects=(*filter(None, own),))
        for i, own in zip(dataset.images, objects, strict=True)
    ]
    write_labelled(data, images, list(dataset.classes), folder / "spoilt", "voc")
    work = ("--workdir", folder / "work")
    ask("run", folder / "spoilt", *work, "--recognizer", "off", "--steps", 600, "--min-map", 0)
    suspects = ask("audit", folder / "spoilt", *work, "--report", folder / "audit.html")["suspects"]

    def found(kind: str, among: list[dict]) -> int:
        def is_it(one: dict, stem: str, box: tuple) -> bool:
            x, y = (one["box"][0] + one["box"][2]) / 2, (one["box"][1] + one["box"][3]) / 2
            inside = box[0] < x < box[2] and box[1] < y < box[3]
            return (Path(one["file"]).stem, one["kind"]) == (stem, kind) and inside

        return sum(any(is_it(one, *place) for one in among) for place in spoilt[kind])

    print(
        f"| Of {count} | In the first 30 | In the first 30 of its kind | In all {len(suspects)} |"
    )
    for kind in KINDS:
        own = [one for one in suspects if one["kind"] == kind]
        counts = (found(kind, among) for among in (suspects[:30], own[:30], own))
        print("", kind, *counts, "", sep=" | ")


def pick(data: Path, more: Path, workdir: Path, folder: Path, seeds: list[int]) -> None:
    shutil.copytree(more, folder / "new", ignore=shutil.ignore_patterns("*.xml"))
    listed = ask(
        "label", folder / "new", "--out", folder / "picked", "--pick", PICKED, "--workdir", workdir
    )
    pool, [source] = read_dataset(more), workdir.glob("models/*/1")
    picked = {Path(one["file"]).name for one in listed["images"]}
    for seed in seeds:
        by_chance = set(random.Random(seed).sample([image.file for image in pool.images], PICKED))
        for arm, files in (("picked", picked), ("random", by_chance)):
            joined = shutil.copytree(data, folder / f"{arm}-{seed}")
            for file in files:
                for suffix in (Path(file).suffix, ".xml"):
                    shutil.copy((more / file).with_suffix(suffix), joined / "train")
            options = ("--fine-tune-from", source, "--steps", STEPS, "--seed", seed, "--no-push")
            run = ask("run", joined, "--workdir", folder / "work", "--name", "batch", *options)
            print(
                f"| {arm} | {seed} | {run['metrics']['map50']:.3f} | {run['metrics']['map']:.3f} |",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["audit", "pick"])
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    given = parser.parse_args()
    audit(*given.paths) if given.what == "audit" else pick(*given.paths, given.seeds)
