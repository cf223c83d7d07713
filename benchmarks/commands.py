"""The time of each command, from its start: `commands.py WORKDIR DATA [COMMAND...]`.

WORKDIR holds a model that was trained on DATA. The commands work on a copy of it.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMAND = Path(sys.executable).with_name("shelfsight")


def main() -> None:
    workdir, data, chosen = *(Path(path).resolve() for path in sys.argv[1:3]), sys.argv[3:]
    photos = sorted(data.rglob("*.jpg"))
    commands = [
        ["--version"],
        ["check", data],
        ["convert", data, "as-yolo", "--to", "yolo"],
        ["convert", data, "records"],
        ["run", data],
        ["runs"],
        ["lineage", 1],
        ["compare", 1, 1],
        ["evaluate", data],
        ["predict", data, "--model", "shelfsight-runs"],
        ["label", "new", "--out", "labelled"],
        ["audit", data],
        ["match", *photos[:2]],
        ["export", "--format", "onnx"],
        ["export", "--format", "tflite"],
        ["rollback", "--to", 1],
        ["catalog", "list"],
        ["prune"],
        ["kubeflow", "compile", "--image", "any"],
    ]
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(workdir, Path(scratch, "shelfsight-runs"))
        Path(scratch, "new").mkdir()
        for photo in photos[:20]:
            shutil.copy(photo, Path(scratch, "new"))
        for command in (one for one in commands if not chosen or one[0] in chosen):
            started = time.perf_counter()
            subprocess.run(
                [COMMAND, *map(str, command)], cwd=scratch, check=True, capture_output=True
            )
            words = " ".join(word for word in command if isinstance(word, str))
            print(f"| `{words}` | {time.perf_counter() - started:.1f} s |", flush=True)


if __name__ == "__main__":
    main()
