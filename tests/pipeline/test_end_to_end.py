"""One work folder's story, through the installed command and with real training.

A run takes a minute, so each chapter goes on where the last was stopped, and notes what it saw.
"""

import gzip
import json
import os
import pickle
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from functools import cache, wraps
from pathlib import Path
from subprocess import PIPE
from types import SimpleNamespace
from uuid import uuid4

import psutil
import pytest
from command_support import COMMAND, built_once, shelfsight
from serving_support import serving

from shelfsight.support.digests import file_digest
from shelfsight.trainer_module.models import imagenet

pytestmark = pytest.mark.xdist_group("story")

OPTIONS = ["--input-size", "96", "--steps", "12", "--min-map", "0", "--checkpoint-seconds", "0.01"]
DEADLINE_SECONDS = 1200

# Notes the addresses that a process and its children use, in native code too, and refuses each
# connection. With --daemonize the process stays our own child, so signals and its status are real.
STRACE = [
    *("strace", "--daemonize", "--follow-forks", "--seccomp-bpf", "--string-limit=200"),
    "--trace=execve,bind,connect,sendto,sendmsg,sendmmsg",
    *("--inject=connect:error=ENETUNREACH", "--output"),
]


@cache
def can_trace():
    tried = shutil.which("strace") and subprocess.run([*STRACE, os.devnull, "true"], stderr=PIPE)
    return bool(tried) and (tried.returncode, tried.stderr) == (0, b"")


needs_strace = pytest.mark.skipif("not can_trace()", reason="strace is missing or not allowed")


class Story:
    def __init__(self, folder, factory):
        self.folder, self.factory = folder, factory
        self.data, self.work = folder / "shop", folder / "work [1] 货架"

    def start(self, *more, before="", work=None):
        """`before` is Python code for the run's own process."""
        program = [sys.executable, "-c", f"{before}\nfrom shelfsight.cli import main; main()"]
        arguments = ["run", self.data, "--workdir", work or self.work, *OPTIONS, *more]
        tracer = [*STRACE, self.folder / f"{uuid4()}.trace"] if can_trace() else []
        command = [*tracer, *(program if before else [COMMAND]), *arguments]
        return subprocess.Popen(command, stdout=PIPE, stderr=PIPE, text=True)

    def traced(self, text):
        """The system calls of all runs so far that hold this text."""
        traces = [file.read_text() for file in self.folder.glob("*.trace")]
        return [line for trace in traces for line in trace.splitlines() if text in line]

    def reached(self):
        """The calls to an internet address, but for the run's own ports on loopback.

        TFX's launcher listens on one for each component, and gRPC tries out the route to it.
        """
        calls = self.traced("sa_family=AF_INET")
        binds = {call for call in calls if " bind(" in call}
        own = {"0", *re.findall(r"htons\((\d+)\)", "".join(binds))}
        to_itself = rf'htons\(({"|".join(own)})\).*"(127\.0\.0\.1|::1)"'
        return [call for call in calls if call not in binds and not re.search(to_itself, call)]

    def wait_for(self, process, pattern):
        deadline = time.monotonic() + DEADLINE_SECONDS
        while not any(self.work.glob(pattern)):
            assert process.poll() is None, process.communicate()
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def runs(self, work=None):
        return json.loads(shelfsight("runs", "--workdir", work or self.work, "--json").stdout)

    def end(self, process, work=None, **more):
        stdout, stderr = process.communicate(timeout=DEADLINE_SECONDS)
        return SimpleNamespace(
            status=process.returncode,
            stdout=stdout,
            stderr=stderr,
            recorded=self.runs(work)[-1],
            models=served_files(work or self.work),
            **more,
        )


def served_files(work):
    files = filter(Path.is_file, work.glob("models/**/*"))
    return {str(file.relative_to(work / "models")): file_digest(file) for file in files}


def chapter(function):
    """A fixture that runs once for all of pytest's worker processes."""

    @pytest.fixture(scope="session")
    @wraps(function)
    def once(story, **earlier):
        def build(folder):
            folder.mkdir()
            (folder / "seen").write_bytes(pickle.dumps(function(story, **earlier)))

        folder = built_once(story.factory, function.__name__, build)
        return pickle.loads((folder / "seen").read_bytes())

    return once


@pytest.fixture(scope="session")
def story(tmp_path_factory):
    def build(folder):
        shelfsight("sample", folder / "shop", "--images", 30)
        imagenet.fetch("ssd_mobile")

    return Story(built_once(tmp_path_factory, "story", build), tmp_path_factory)


DIE_AT_THE_FIFTH_RECORD = """
import itertools, os, signal
from shelfsight.components import record_writer
real, count = record_writer.to_example, itertools.count(1)
def to_example(*arguments):
    if next(count) == 5:
        os.kill(os.getpid(), signal.SIGKILL)
    return real(*arguments)
record_writer.to_example = to_example
"""


@chapter
def killed_in_example_gen(story):
    return story.end(story.start(before=DIE_AT_THE_FIFTH_RECORD))


@chapter
def interrupted(story, killed_in_example_gen):
    process = story.start()
    story.wait_for(process, "runs/shop/*/Transform/transform_graph")
    process.send_signal(signal.SIGINT)
    return story.end(process)


@chapter
def killed_in_training(story, interrupted):
    process = story.start()
    story.wait_for(process, "checkpoints/shop/*/step-*.npz")
    process.send_signal(signal.SIGSTOP)
    workers = psutil.Process(process.pid).children()
    for worker in workers:
        worker.suspend()
    rival = story.end(story.start())
    process.kill()
    for worker in workers:
        worker.resume()
    return story.end(process, rival=rival)


@chapter
def killed_in_the_push(story, killed_in_training):
    process = story.start()
    story.wait_for(process, "state/shop/staged/saved_model.pb")
    process.kill()
    return story.end(process)


@chapter
def finished(story, killed_in_the_push):
    return story.end(story.start())


@chapter
def repeated_after_a_move(story, finished):
    moved = story.work.rename(story.folder / "moved")
    seen = story.end(story.start("--json", work=moved), moved)
    moved.rename(story.work)
    return seen


@chapter
def refused(story, repeated_after_a_move):
    return story.end(story.start("--min-map", "0.99", "--json"))


def executed(run):
    return {name for name, step in run["components"].items() if not step["cached"]}


def test_kill_9_in_example_gen(killed_in_example_gen, interrupted, story, refused):
    assert killed_in_example_gen.status == -signal.SIGKILL
    assert killed_in_example_gen.recorded["status"] == "killed"
    assert "VocExampleGen" in executed(interrupted.recorded)
    lineage = json.loads(shelfsight("lineage", 1, "--workdir", story.work, "--json").stdout)
    records = Path(lineage["artifacts"]["VocExampleGen.examples"]["path"]).glob("Split-*/*")
    assert sum(gzip.decompress(r.read_bytes()).count(b"image/encoded") for r in records) == 30


def test_ctrl_c_ends_cleanly(interrupted):
    assert (interrupted.status, interrupted.stdout) == (130, "")
    assert interrupted.stderr.endswith("\nStopped. The same command goes on from here.\n")
    assert interrupted.recorded["status"] == "interrupted"


def test_a_second_run_of_the_same_name_is_refused(killed_in_training):
    rival = killed_in_training.rival
    assert rival.status == 1
    assert re.fullmatch("Error: Another run or prune of shop is using .*\n", rival.stderr)
    assert rival.recorded["run_id"] == killed_in_training.recorded["run_id"]
    assert rival.recorded["status"] == "running"


def test_kill_9_in_training_resumes(killed_in_training, killed_in_the_push):
    assert (killed_in_training.recorded["status"], killed_in_training.models) == ("killed", {})
    assert "Transform" not in executed(killed_in_the_push.recorded)
    assert "Resuming from the checkpoint" in killed_in_the_push.stderr
    assert re.search(r"\n  step 12/12, loss \d\.\d+\nTrainer +\d", killed_in_the_push.stderr)


def test_kill_9_in_the_push_shows_no_half_version(killed_in_the_push, finished):
    assert (killed_in_the_push.recorded["status"], killed_in_the_push.models) == ("killed", {})
    assert (finished.status, executed(finished.recorded)) == (0, {"Pusher"})
    assert {file.split("/")[1] for file in finished.models} == {"1"}


def test_the_user_sees_a_line_for_each_component_and_the_result_and_no_noise(finished, story):
    warning, _, summary, detector, choice, *steps = filter(None, finished.stderr.splitlines())
    assert detector.startswith("The detector is ssd_")
    assert summary.startswith("shop: 24 train and 6 eval images")
    assert choice.startswith("The recognizer is on, since 8 classes with about")
    assert warning.startswith("Warning: the folder has an eval split too small")
    assert [line.split()[0] for line in steps] == list(finished.recorded["components"])
    assert len(steps) == 12
    for expected in ("map50 0.", "Passed.", str(story.work / "models/shop/1"), "shelfsight serve"):
        assert expected in finished.stdout


def test_an_unchanged_run_trains_nothing_and_pushes_nothing(finished, repeated_after_a_move):
    result = json.loads(repeated_after_a_move.stdout)
    assert (repeated_after_a_move.status, executed(result)) == (0, {"Pusher"})
    assert (result["blessed"], result["pushed"], result["version"]) == (True, False, 1)
    assert result["metrics"] == finished.recorded["metrics"]
    assert repeated_after_a_move.models == finished.models


def test_a_refusal_exits_with_3_and_leaves_serving_alone(finished, refused):
    result = json.loads(refused.stdout)
    assert (refused.status, executed(result)) == (3, {"Evaluator", "Report", "Pusher"})
    assert (result["blessed"], result["pushed"], result["version"]) == (False, False, 1)
    assert "0.99" in result["reasons"][0]
    assert Path(result["report"]).is_file()
    assert refused.models == finished.models


def test_runs_tells_how_each_run_ended(story, refused):
    endings = [run["verdict"] or run["status"] for run in story.runs()]
    assert endings == [
        *("killed", "interrupted", "killed", "killed"),
        *("pushed", "already served", "refused"),
    ]


@needs_strace
def test_no_process_of_a_run_reaches_for_the_network(story, refused):
    assert story.traced('"shelfsight.trainer_module.')  # The trace follows the workers.
    assert story.reached() == []


@needs_strace
def test_the_trace_sees_native_code_in_a_child_process_connect(tmp_path):
    story = Story(tmp_path, None)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        # gRPC's C++ makes the connection, unseen by Python's own sockets.
        call = f"import grpc; grpc.insecure_channel('127.0.0.1:{port}').unary_unary('/a/b')(b'', 9)"
        child = (
            f"import subprocess, sys; sys.exit(subprocess.call([sys.executable, '-c', {call!r}]))"
        )
        story.start(before=child).communicate(timeout=DEADLINE_SECONDS)
    assert any(f"htons({port})" in line for line in story.reached())


def test_the_models_folder_can_be_copied_and_served(story, refused, tmp_path):
    shutil.copytree(story.work / "models", tmp_path / "models")
    assert not any(path.is_symlink() for path in (story.work / "models").rglob("*"))
    with serving(tmp_path) as server:
        photo = next(story.data.rglob("*.jpg"))
        flags = ["--server", server.grpc, "--workdir", tmp_path, "--threshold", 0, "--json"]
        [answer] = json.loads(shelfsight("predict", photo, *flags).stdout)
    assert answer["version"] == 1
    assert answer["detections"]


ON_A_SMALL_DISK = """
disk=$1 work=$2 && shift 2
mount -t tmpfs -o size=$(( $(du -sk "$work" | cut -f1) + 500 ))k none "$disk" || exit 99
cp -a "$work/." "$disk" && "$@" --workdir "$disk"
status=$?
rm -r "$work" && cp -a "$disk" "$work" && exit $status
"""


def test_a_full_disk_gives_a_clear_error_and_leaves_the_served_model(story, refused, tmp_path):
    work, disk = tmp_path / "work", tmp_path / "disk"
    shutil.copytree(story.work / "models", work / "models")
    disk.mkdir()
    run = [COMMAND, "run", story.data, *OPTIONS]
    mount = f"unshare -rm mount -t tmpfs none {shlex.quote(str(disk))}"
    if subprocess.run(mount, shell=True, capture_output=True).returncode == 0:
        command = ["unshare", "-rm", "sh", "-c", ON_A_SMALL_DISK, "sh", disk, work, *run]
    else:  # Where mounting is not allowed, a limit on the size of files fails the same writes.
        command = ["sh", "-c", 'ulimit -f 2000 && exec "$@"', "sh", *run, "--workdir", work]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert done.stderr.splitlines()[-1].startswith("Error: The disk is full")
    assert not re.search("Traceback|absl", done.stderr)
    assert served_files(work) == refused.models
