import json
import subprocess
import sys

import numpy as np
import pytest

from shelfsight.data.annotation import Dataset, LabelledImage, LabelledObject
from shelfsight.storage.version import ModelVersion
from shelfsight.support.errors import InputError
from shelfsight.trainer_module.config import (
    inherited_options,
    trainer_config,
    what_shapes_the_model,
)
from shelfsight.trainer_module.models.trained import TrainedWeights
from shelfsight.trainer_module.options import TrainingOptions


def write_weights_of_0_2(file):
    file.parent.mkdir(parents=True)
    np.savez(file, model="ssd_mobile", classes=["a"])


def test_every_option_has_help_and_needs_no_heavy_import():
    assert all(field.description for field in TrainingOptions.model_fields.values())
    script = "import sys, shelfsight.trainer_module.options; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "pydantic" in modules and not {"numpy", "tensorflow", "keras"} & set(modules)


def test_a_version_and_a_checkpoint_pass_on_their_settings(training):
    expected = {"model": "ssd_mobile", "input_size": 128, "resize_method": "bilinear"}
    for source in (training / "model", *training.glob("checkpoints/*/step-00000100.npz")):
        assert inherited_options(source) == expected | {"flip": True, "color": True}


def test_a_version_of_0_2_passes_on_what_it_recorded(tmp_path):
    version, known = ModelVersion(tmp_path), {"input_size": 640, "resize_method": "area"}
    write_weights_of_0_2(version.weights_file)
    version.settings_file.write_text(json.dumps(known | {"classes": ["a"]}))
    assert inherited_options(tmp_path) == known | {"model": "ssd_mobile"}


def test_a_checkpoint_of_0_2_passes_on_the_settings_of_its_own_job(tmp_path):
    write_weights_of_0_2(file := tmp_path / "checkpoints/shop/beef/step-00000010.npz")
    assert inherited_options(file) == {"model": "ssd_mobile"}
    for digest, size in (("aaaa", 96), ("beef", 640), ("cccc", 128)):
        (folder := tmp_path / f"runs/shop/{size}/Trainer/model_run/7").mkdir(parents=True)
        options = {"input_size": size, "flip": False, "steps": 5}
        job = {"checkpoint_dir": f"work/checkpoints/shop/{digest}", "options": options}
        (folder / "job.json").write_text(json.dumps(job))
    assert inherited_options(file) == {"model": "ssd_mobile", "input_size": 640, "flip": False}


def config(folder, **options):
    """Of four photos, which get 130 steps."""
    objects = (LabelledObject("a", (0, 0, 9, 9)),)
    images = tuple(LabelledImage(str(n), "train", 9, 9, objects, str(n)) for n in range(4))
    return trainer_config(
        TrainingOptions(**{"model": "ssd_mobile"} | options), Dataset(folder, images, ()), folder
    )


def test_a_schedule_must_fit_into_the_steps_that_the_data_gives(tmp_path):
    assert config(tmp_path, warmup_steps=129, schedule="steps", drop_steps=[129])
    with pytest.raises(InputError, match=r"warmup_steps \(2000\) .* steps \(130\).*--steps"):
        config(tmp_path, warmup_steps=2000)
    with pytest.raises(InputError, match=r"drop_steps \(130\) .* steps \(130\)"):
        config(tmp_path, schedule="steps", drop_steps=[50, 130])


def test_a_wrong_source_is_named(tmp_path):
    TrainedWeights("ssd_vgg_300", ["a"], {}).save(tmp_path / "vgg.npz")
    with pytest.raises(InputError, match="add --model ssd_vgg_300"):
        config(tmp_path, fine_tune_from=tmp_path / "vgg.npz")
    TrainedWeights("ssd_mobile", ["a"], {}, own_detector=True).save(tmp_path / "own.npz")
    with pytest.raises(InputError, match="add its --module-file"):
        config(tmp_path, fine_tune_from=tmp_path / "own.npz")
    (tmp_path / "notes.txt").write_text("text")
    for source in (tmp_path, tmp_path / "notes.txt", tmp_path / "missing"):
        with pytest.raises(InputError, match="neither a pushed version nor a checkpoint"):
            config(tmp_path, fine_tune_from=source)


def test_a_module_files_code_shapes_the_model_but_not_its_place_or_comments(tmp_path):
    def shape(name, code):
        (tmp_path / name).write_text(code)
        return what_shapes_the_model(config(tmp_path, module_file=tmp_path / name))

    assert shape("a.py", "x = 1") == shape("b.py", "x = 1  # One.") != shape("a.py", "x = 2")
    with pytest.raises(InputError, match="--module-file: .*a.py"):
        shape("a.py", "x = (")
