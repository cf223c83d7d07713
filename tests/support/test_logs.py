import subprocess
import sys

SCRIPT = """
import logging, os, subprocess, sys
from pathlib import Path
from shelfsight.support.logs import log_to
from shelfsight.support.terminal import err

print("before")
logging.root.setLevel(logging.INFO)
with log_to(Path(sys.argv[1])):
    print("python noise")
    os.write(2, b"native noise")
    subprocess.run(["echo", "child noise"])
    logging.warning("logged noise")
    logging.info("connection with a password")
    err.print("for the user")
print("after")
err.print("and later")
"""


def test_noise_goes_to_the_file_and_messages_to_the_user(tmp_path):
    log = tmp_path / "logs/run.log"
    done = subprocess.run([sys.executable, "-c", SCRIPT, log], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("before\nafter\n", "for the user\nand later\n")
    for kind in ("python", "native", "child", "logged"):
        assert f"{kind} noise" in log.read_text()
    assert "password" not in log.read_text()
