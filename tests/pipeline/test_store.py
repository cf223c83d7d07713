import logging
import shutil
import subprocess
import sys
from unittest.mock import Mock

import pytest
from command_support import shelfsight
from mysql_support import mariadb, mysql
from pipeline_support import scripted_run, write_shop

from shelfsight.pipeline.history.lineage import read_lineage
from shelfsight.pipeline.history.runs import list_runs
from shelfsight.pipeline.history.store import connection_config, open_store
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError, ShelfsightError

URL, PASSWORD = "SHELFSIGHT_METADATA_URL", "SHELFSIGHT_METADATA_PASSWORD"


@pytest.mark.parametrize(
    "url", ["mysql://me:secret@127.0.0.1/db", "mysql://me:secret/db", "secret", "mysql://127.0.0.1"]
)
def test_a_wrong_address_is_refused_without_being_repeated(tmp_path, monkeypatch, url):
    monkeypatch.setenv(URL, url)
    with pytest.raises(InputError, match=f"{URL} must look like") as caught:
        connection_config(Workdir(tmp_path))
    assert "secret" not in str(caught.value)


def test_reading_history_makes_no_store(tmp_path):
    with pytest.raises(InputError, match="holds no run"):
        list_runs(Workdir(tmp_path), None)
    assert not any(tmp_path.iterdir())


def test_a_local_run_on_mysql_writes_the_password_nowhere(tmp_path, monkeypatch, caplog):
    """It stops after ExampleGen. The Kubeflow tests take whole runs through MySQL."""
    stop = Mock(side_effect=InputError("到此为止"))
    monkeypatch.setattr("tfx.components.statistics_gen.executor.Executor.Do", stop)
    caplog.set_level(logging.INFO)
    caplog.set_level(logging.INFO, "absl")
    workdir = Workdir(tmp_path / "work")
    with mariadb() as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        with pytest.raises(InputError, match="到此为止"):
            scripted_run(write_shop(tmp_path / "shop"), workdir.root)
        [run] = list_runs(workdir, None)
        assert (run.status, run.error) == ("failed", "到此为止")

        monkeypatch.setenv(PASSWORD, "mistyped")
        with pytest.raises(
            ShelfsightError, match="MySQL at 127.0.0.1:.* can't be opened: Access denied"
        ) as caught:
            list_runs(workdir, None)
    assert "mistyped" not in str(caught.value)
    assert not workdir.metadata.exists()
    assert variables[PASSWORD] in caplog.text  # TFX does log it, to whoever listens at INFO.
    files = [file for file in workdir.root.rglob("*") if file.is_file()]
    assert not [file for file in files if variables[PASSWORD].encode() in file.read_bytes()]


@pytest.mark.parametrize("major", [8, pytest.param(9, marks=pytest.mark.slow)])
def test_mysql_takes_its_default_login_or_the_remedy_is_named(tmp_path, monkeypatch, major):
    with mysql(major) as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        run = scripted_run(write_shop(tmp_path / "shop"), tmp_path / "work", seed=4)
        command = "runs", "--json", "--workdir", tmp_path / "work"
        assert run.pushed and run.run_id in shelfsight(*command).stdout
        monkeypatch.setenv("MARIADB_PLUGIN_DIR", str(tmp_path))
        assert "apt install libmariadb3" in shelfsight(*command, status=1).stderr


def test_two_work_folders_on_one_database_keep_their_own_history(tmp_path, monkeypatch):
    data, folders = write_shop(tmp_path / "shop"), [Workdir(tmp_path / name) for name in "ab"]
    with mariadb() as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        runs = [scripted_run(data, each.root, seed=seed) for seed, each in enumerate(folders, 2)]
        for workdir, run, score in zip(folders, runs, (0.5, 0.75), strict=True):
            shutil.rmtree(workdir.root / "runs")
            assert [found.run_id for found in list_runs(workdir, None)] == [run.run_id]
            assert read_lineage(workdir, None, 1).metrics["map50"] == score
        nowhere = Workdir(tmp_path / "nowhere")
        assert len(list_runs(nowhere, None)) == 2
        with pytest.raises(InputError, match="Several work folders share this database"):
            read_lineage(nowhere, None, 1)


@pytest.mark.parametrize("damage", [lambda content: b"no database" * 9, lambda c: c[:30_000]])
def test_a_damaged_sqlite_file_is_named_in_plain_words(tmp_path, damage):
    with open_store(workdir := Workdir(tmp_path), create=True):
        workdir.metadata.write_bytes(damage(workdir.metadata.read_bytes()))
    [line] = shelfsight("runs", "--workdir", tmp_path, status=1).stderr.splitlines()
    assert line.startswith(f"Error: {workdir.metadata} is damaged")
    assert "query" not in line and "TABLE" not in line


BEGIN_RUNS = """
import sys
from pathlib import Path
from shelfsight.pipeline.config.loading import load_config
from shelfsight.pipeline.history.recording import begin_run
from shelfsight.pipeline.history.records import RunFacts

print(flush=True), input()
for _ in range(10):
    facts = RunFacts(name=sys.argv[1], runner="local", data="", options={})
    begin_run(load_config(Path(), Path(), None, {"name": sys.argv[1]}), facts)
"""


def test_processes_that_start_at_once_share_a_new_sqlite_file(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0, "cwd": tmp_path}
    processes = [subprocess.Popen([sys.executable, "-c", BEGIN_RUNS, n], **pipes) for n in "abc"]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert sorted(run.name for run in list_runs(Workdir(tmp_path), None)) == sorted("abc" * 10)
