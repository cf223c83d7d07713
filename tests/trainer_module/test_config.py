import json
import subprocess
import sys

import numpy as np

from shelfsight.storage.version import ModelVersion
from shelfsight.trainer_module.config import inherited_options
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
