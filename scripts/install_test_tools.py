"""Installs the programs that only tests need, and that can't live in .venv."""

import shutil

from make_venv import ROOT, TOOLS, run

SERVERS = {
    "kubernetes": ["kubernetes-server", "kubernetes-client", "etcd"],
    "minio": ["minio-server"],
    "mysql8": ["mysql-server=8.4"],
    "mysql9": ["mysql-server=9"],
}

if shutil.which("npm"):
    quietly = ["--silent", "--no-audit", "--no-fund", "--no-package-lock", "--ignore-scripts"]
    run("npm", "install", *quietly, cwd=ROOT / "tests/serving/miniprogram")

if shutil.which("micromamba"):
    for folder, packages in SERVERS.items():
        if not (prefix := TOOLS / "servers" / folder).exists():
            run("micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", *packages)
