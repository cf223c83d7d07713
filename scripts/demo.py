"""`make demo`: trains on generated scenes, serves the model, and asks it about new ones."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

SHELFSIGHT = Path(sys.executable).with_name("shelfsight")
DEMO = Path("demo")
WORKDIR = ["--workdir", DEMO / "shelfsight-runs"]
QUICK = ["--steps", "300", "--input-size", "224"]


def shelfsight(*arguments: str | Path, quiet: bool = False) -> str:
    print("\n$ shelfsight", *arguments, flush=True)
    output = subprocess.PIPE if quiet else None
    done = subprocess.run([SHELFSIGHT, *arguments], stdout=output, text=True)
    if done.returncode:
        sys.exit(done.returncode)
    return done.stdout


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(server: subprocess.Popen, port: int) -> None:
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.2)
    sys.exit("The model server did not start.")


def main() -> None:
    training, unseen, drawn = DEMO / "generated-products", DEMO / "unseen", DEMO / "detections"
    shelfsight("sample", training)
    shelfsight("sample", unseen, "--images", "4", "--seed", "1")
    run = json.loads(shelfsight("run", training, *QUICK, *WORKDIR, "--json", quiet=True))
    print(f"Version {run['version']} is served. map50 on generated scenes, which says nothing of")
    print(f"real photos: {run['metrics']['map50']:.3f}")

    port = free_port()
    serve = ["serve", "--port", str(port), "--rest-port", "0", *WORKDIR]
    print("\n$ shelfsight", *serve, flush=True)
    with subprocess.Popen([SHELFSIGHT, *serve]) as server:
        try:
            wait_for(server, port)
            address = f"localhost:{port}"
            shelfsight("predict", unseen, "--server", address, "--draw", drawn, *WORKDIR)
        finally:
            server.terminate()
    print(f"\nDetections on generated scenes: {drawn.resolve()}\nReport: {run['report']}")
    print("Next, on your own photos: .venv/bin/shelfsight run FOLDER")


if __name__ == "__main__":
    main()
