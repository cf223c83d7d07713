"""Rewrites requirements.txt from pyproject.toml. Present pins stay unless they conflict.

Arguments go to `uv pip compile`, such as `--upgrade-package pillow`.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from make_venv import ROOT, find_uv

PLATFORMS = {"3.10": "x86_64-manylinux_2_36", "3.11": "x86_64-manylinux_2_39"}
HEADER = """\
# Every package, pinned: TFX 1.21 on Python 3.11, TFX 1.16 on Python 3.10. Made by `make pin`.
-e .
"""


def marker(python: str) -> str:
    return f' ; python_version == "{python}"'


def resolve(python: str, present: list[str]) -> set[str]:
    own = [line.removesuffix(marker(python)) for line in present]
    with tempfile.TemporaryDirectory() as folder:
        pins = Path(folder, "pins.txt")
        pins.write_text("\n".join(line for line in own if "==" in line and ";" not in line))
        command = [find_uv(), "pip", "compile", "pyproject.toml", "--extra", "test", "-o", pins]
        target = ["--python-version", python, "--python-platform", PLATFORMS[python]]
        plain = ["--quiet", "--no-header", "--no-annotate"]
        subprocess.run([*command, *target, *plain, *sys.argv[1:]], check=True, cwd=ROOT)
        return set(pins.read_text().split())


def main() -> None:
    file = ROOT / "requirements.txt"
    pins = {python: resolve(python, file.read_text().splitlines()) for python in PLATFORMS}
    common = set.intersection(*pins.values())
    lines = [*common, *(pin + marker(python) for python in pins for pin in pins[python] - common)]
    lines.sort(key=lambda line: (line.partition("==")[0], line.partition(";")[2]))
    file.write_text(HEADER + "\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
