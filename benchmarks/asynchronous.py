"""Two synchronous workers, two with a parameter server, and those with one killed half-way.

python benchmarks/asynchronous.py DATA [OPTION OF RUN...]
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

COMMAND = Path(sys.executable).with_name("shelfsight")


def kill_a_worker_half_way(run: subprocess.Popen, workdir: Path) -> None:
    while run.poll() is None:
        time.sleep(1)
        texts = [
            file.read_text() for file in workdir.glob("runs/*/*/Trainer/model_run/*/progress.json")
        ]
        if any(2 * now["step"] >= now["steps"] for now in map(json.loads, filter(None, texts))):
            children = psutil.Process(run.pid).children()
            next(
                p for p in children if '"type": "worker"' in p.environ().get("TF_CONFIG", "")
            ).kill()
            return


def main() -> None:
    servers = ["--parameter-servers=1"]
    for title, options in {
        "Synchronous": [],
        "Asynchronous": servers,
        "One killed": servers,
    }.items():
        with tempfile.TemporaryDirectory() as workdir:
            command = [
                COMMAND,
                "run",
                *sys.argv[1:],
                "--workdir",
                workdir,
                "--workers=2",
                "--json",
                *options,
            ]
            run = subprocess.Popen(command, stdout=subprocess.PIPE)
            if title == "One killed":
                kill_a_worker_half_way(run, Path(workdir))
            result = json.loads(run.communicate()[0])
        scores, seconds = result["metrics"], result["components"]["Trainer"]["seconds"]
        print(
            f"| {title} | {scores['map50']:.3f} / {scores['map']:.3f} | {seconds:.0f} s |",
            flush=True,
        )


if __name__ == "__main__":
    main()
