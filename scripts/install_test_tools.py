"""Installs the programs that only tests need, and that can't live in .venv."""

import os
import shutil

from make_venv import ROOT, TOOLS, find_uv, run

# The Kubernetes client imports this package where it finds it, which slows every import of TFX.
os.environ.update(UV_TOOL_DIR=str(TOOLS / "programs"), UV_TOOL_BIN_DIR=str(TOOLS / "bin"))
python = ["--python", ROOT / ".venv/bin/python"]
run(find_uv(), "tool", "install", "--quiet", *python, "kubernetes-validate==1.37.0")

if shutil.which("npm"):
    quietly = ["--silent", "--no-audit", "--no-fund", "--no-package-lock", "--ignore-scripts"]
    run("npm", "install", *quietly, cwd=ROOT / "tests/serving/miniprogram")
