import logging

import pytest

from shelfsight.support.errors import InputError
from shelfsight.trainer_module.launch.messages import Messages, Progress


@pytest.fixture
def trainer(tmp_path, caplog):
    caplog.set_level(logging.INFO, "shelfsight.progress")
    messages = Messages(tmp_path)
    messages.clear()
    return messages


def progress(step):
    return Progress(step=step, steps=9999, loss=1.5, seconds_left=None)


def test_what_is_read_and_written_does_not_grow_with_the_steps(trainer, tmp_path, caplog):
    worker = Messages(tmp_path)
    worker.send_notes("Hello.")
    for step in range(1, 1001):
        worker.send_progress(progress(step))
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 100
    trainer.pass_on()
    trainer.pass_on()
    assert caplog.messages == ["Hello.", "Step 1000 of 9999"]


def test_half_written_files_wait_for_the_next_look(trainer, tmp_path, caplog):
    (tmp_path / "progress.json").write_text('{"step": 1')
    (tmp_path / "messages.jsonl").write_text('{"note": "Hel')
    trainer.pass_on()
    assert caplog.messages == []


def test_an_error_keeps_its_kind(trainer, tmp_path):
    Messages(tmp_path).send_error(InputError("Wrong option."))
    with pytest.raises(InputError, match="Wrong option."):
        trainer.pass_on()
