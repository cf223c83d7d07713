"""shelfsight-light: the same code, with only what the client, `predict`, `web` and `check` need.

An extra can only add packages, and a plain install of `shelfsight` must give everything.
"""

import re
import runpy
from pathlib import Path

import tomli
from setuptools import setup

NEEDED = {
    *("filelock", "flask", "fonttools", "grpcio", "jinja2", "lxml", "markupsafe", "numpy"),
    *("pillow", "pillow-heif", "protobuf", "pydantic", "pyyaml", "rich", "tornado", "typer"),
    *("prometheus-client", "safetensors", "werkzeug", "manimgx-fonts", "noto-cjk-sans-otc"),
}

root = Path(__file__).resolve().parent.parent
full = tomli.loads((root / "pyproject.toml").read_text())
project, layout = full["project"], full["tool"]["setuptools"]
setup(
    name="shelfsight-light",
    version=runpy.run_path(str(root / "__init__.py"))["__version__"],
    description="Shelfsight's client, web app and data check, without TensorFlow",
    license=project["license"],
    python_requires=">=3.10",
    install_requires=[d for d in project["dependencies"] if re.split(r"[^\w-]", d)[0] in NEEDED],
    package_dir={"shelfsight": ".."},
    packages=layout["packages"],
    package_data=layout["package-data"],
    entry_points={"console_scripts": [f"{name}={to}" for name, to in project["scripts"].items()]},
)
