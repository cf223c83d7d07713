import os
import subprocess
import sys

import pytest

from shelfsight.support.processes import helper


@pytest.fixture
def variables(tmp_path):
    (tmp_path / "waits.py").write_text(
        "import sys, time\n"
        "from shelfsight.support.processes import end_with_parent\n"
        "end_with_parent()\n"
        "time.sleep(float(sys.argv[1]))\n"
    )
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}


def test_a_helper_is_ended_on_leaving(variables):
    with helper("waits", "600", env=variables) as process:
        assert process.poll() is None
    assert process.returncode == -9


def test_a_helper_ends_when_its_parents_pipe_closes(variables):
    with helper("waits", "600", env=variables) as process:
        process.stdin.close()
        assert process.wait(120) == 1


def test_the_same_program_started_by_a_user_needs_no_stdin(variables):
    command = [sys.executable, "-m", "waits", "0.3"]
    assert subprocess.run(command, stdin=subprocess.DEVNULL, env=variables).returncode == 0
