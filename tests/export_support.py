"""Runs the examples of docs/export.md in a process that can import none of our stack."""

import json
import re
import subprocess
import sys
from pathlib import Path

_, ONNX, TFLITE, DETECT, RECOGNIZE = re.findall(
    r"(?s)```python\n(.*?)```", (Path(__file__).parents[1] / "docs/export.md").read_text()
)
BARE = "import sys; sys.modules.update(dict.fromkeys(['tensorflow', 'keras', 'shelfsight']))"
PRINT = "print(json.dumps([(n, float(s), b[[1, 0, 3, 2]].tolist()) for n, s, b in products]))"


def as_the_docs_say(file, photo, recognizer=False):
    """Each product's name, score, and `xmin, ymin, xmax, ymax` from 0 to 1."""
    files = f"MODEL_FILE, PHOTO_FILE = {str(file)!r}, {str(photo)!r}"
    opening = ONNX if file.suffix == ".onnx" else TFLITE
    program = "\n".join([BARE, files, opening, DETECT, RECOGNIZE * recognizer, PRINT])
    return json.loads(subprocess.check_output([sys.executable, "-c", program]))


def without_tensorflow(model, photo):
    """The counts by the Python API."""
    program = """import json, sys; sys.modules["tensorflow"] = None; import shelfsight
print(json.dumps(shelfsight.load(sys.argv[1]).detect(sys.argv[2]).counts()))"""
    return json.loads(subprocess.check_output([sys.executable, "-c", program, model, photo]))
