import os
import signal
import subprocess
import sys

import pytest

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


COMMAND = """
import atexit, ctypes, os, resource, sys
from shelfsight.support.logs import command_log
from shelfsight.support.terminal import err

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
def segfault():
    ctypes.string_at(0)
def abort():
    os.write(2, b"Check failed")
    os.abort()
with command_log("evaluate"):
    print("noise")
    err.print("for the user")
    exec(sys.argv[1])
print("result")
"""


def command(cache, code=""):
    environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
    arguments = [sys.executable, "-c", COMMAND, code]
    return subprocess.run(arguments, capture_output=True, text=True, env=environment)


@pytest.mark.parametrize("when", ["{}()", "atexit.register({})"])
@pytest.mark.parametrize(
    ("crash", "ended_by", "message"),
    [("segfault", signal.SIGSEGV, "Segmentation fault"), ("abort", signal.SIGABRT, "Check failed")],
)
def test_a_native_crash_is_in_the_log_also_at_exit(tmp_path, when, crash, ended_by, message):
    done = command(tmp_path, when.format(crash))
    assert (done.returncode, done.stderr) == (-ended_by, "for the user\n")
    log = (tmp_path / "shelfsight/logs/evaluate.log").read_text()
    assert message in log and f"in {crash}" in log


def test_a_command_log_keeps_earlier_commands_and_stays_small(tmp_path):
    logs = tmp_path / "shelfsight/logs"
    command(tmp_path, "print('first')")
    command(tmp_path, "print('x' * 2_000_000)")
    command(tmp_path, "print('third')")
    assert "first" in (logs / "evaluate.old.log").read_text()
    assert (logs / "evaluate.log").read_text().splitlines()[1:] == ["noise", "third"]


def test_with_no_place_for_a_log_the_result_stays_clean(tmp_path):
    (tmp_path / "file").touch()
    done = command(tmp_path / "file")
    assert (done.returncode, done.stdout) == (0, "result\n")
    assert set(done.stderr.splitlines()) == {"noise", "for the user"}
