import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from command_support import shelfsight


def test_help_imports_nothing_heavy():
    program = "import shelfsight.cli as c, sys\ntry: c.main(['run', '--help'])\n"
    program += "finally: print(*sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "--min-map" in words
    assert not {"tensorflow", "tfx", "numpy", "PIL", "grpc"} & set(words)


@pytest.mark.parametrize(
    "arguments, named",
    [
        (["run"], "data"),
        (["run", "nowhere"], "nowhere"),
        (["run", ".", "--steps", "many"], "--steps"),
        (["run", ".", "--stepz", "1"], "--stepz"),
        (["serve", "--port", "70000"], "--port"),
        (["trian"], "trian"),
    ],
)
def test_a_wrong_path_or_option_gets_one_line(arguments, named, tmp_path):
    done = shelfsight(*arguments, status=2, cwd=tmp_path)
    (line,) = done.stderr.splitlines()
    assert named in line
    assert not done.stdout and not list(tmp_path.iterdir())


def test_the_release_is_printed():
    assert shelfsight("--version").stdout == f"shelfsight {version('shelfsight')}\n"


def test_local_runner_is_the_run_command(tmp_path):
    runner = Path(__file__).parents[1] / "local_runner.py"
    done = subprocess.run([sys.executable, runner, "nowhere"], capture_output=True, cwd=tmp_path)
    expected = shelfsight("run", "nowhere", status=2, cwd=tmp_path).stderr
    assert (done.returncode, done.stderr.decode()) == (2, expected)
