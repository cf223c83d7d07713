import shutil
from pathlib import Path

import pytest

from shelfsight.pipeline.config.beam_args import component_beam_args
from shelfsight.pipeline.config.loading import load_config
from shelfsight.pipeline.config.names import SAFE_NAME, default_name
from shelfsight.support.errors import InputError


@pytest.fixture
def load(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "configs").mkdir()

    def load(yaml=None, **flags):
        file = tmp_path / "configs/run.yaml"
        if yaml is not None:
            file.write_bytes(yaml if isinstance(yaml, bytes) else yaml.encode())
        return load_config(tmp_path / "shop", tmp_path / "work", yaml and file, flags)

    return load


def test_flags_win_over_the_file_and_the_file_over_defaults(load):
    config = load("steps: 50\nbatch-size: 4\nmin_map: 0.5\nflip: no\nseed:\n", steps=7)
    assert (config.training.steps, config.training.batch_size) == (7, 4)
    assert (config.gate.min_map, config.training.flip, config.training.seed) == (0.5, False, 0)
    assert config.name == "shop"


def test_values_mean_what_they_would_as_flags(load):
    config = load("name: 007\nsteps: 0100\nlearning-rate: 1e-3\n")
    assert (config.name, config.training.steps) == ("007", 100)
    assert config.training.learning_rate == 0.001


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(load, encoding):
    assert load("# 货架\r\nsteps: 5\r\n".encode(encoding)).training.steps == 5


def test_a_line_copied_from_a_web_page(load):
    assert load("steps:\u00a05\nseed: 1\n").training.steps == 5


def test_a_file_of_comments_sets_nothing(load):
    assert load("# steps: 5\n").training.steps is None


def test_paths_in_a_file_are_relative_to_it_and_flags_to_the_shell(load, tmp_path, monkeypatch):
    for folder in ("configs", "shop"):
        (tmp_path / folder / "w.safetensors").touch()
    monkeypatch.chdir(tmp_path / "shop")
    assert load("weights: w.safetensors").training.weights == tmp_path / "configs/w.safetensors"
    flagged = load("weights: w.safetensors", weights=Path("w.safetensors"))
    assert flagged.training.weights == tmp_path / "shop/w.safetensors"


def test_fine_tuning_takes_its_sources_settings_unless_they_are_given(
    load, tmp_path, exported_model
):
    served = shutil.copytree(exported_model, tmp_path / "work/models/shop/1")
    withdrawn = shutil.copytree(exported_model, tmp_path / "work/withdrawn/shop/2")
    training = load(fine_tune_from="1").training
    assert (training.fine_tune_from, training.input_size) == (served, 128)
    training = load("fine_tune_from: 2\ninput_size: 96").training
    assert (training.fine_tune_from, training.input_size) == (withdrawn, 96)


def test_a_repeatable_option_takes_one_value_or_a_list(load):
    assert load("drop-class: cafe\u0301").gate.drop_class == ("caf\u00e9",)
    assert load("drop_class: [a, b]").gate.drop_class == ("a", "b")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"steps": 0}, "--steps: should be greater than or equal to 1, not 0"),
        ({"min_map": 50.0}, "--min-map: should be less than or equal to 1, not 50.0"),
        ({"min_map": float("nan")}, "--min-map: should be a finite number"),
        ({"model": "yolo"}, "--model: should be 'auto', 'ssd_mobile'"),
        ({"batch_size": 3, "workers": 2}, "batch_size (3) must be a multiple of workers (2)"),
        ({"name": "../up"}, "--name: must be at most 63"),
        ({"name": "a" * 64}, "--name: must be at most 63"),
        ({"weights": Path("/nowhere/w")}, "--weights: /nowhere/w is not a file"),
        ({"fine_tune_from": "3"}, "--fine-tune-from: shop has no version 3"),
        ({"fine_tune_from": "/nowhere"}, "--fine-tune-from: /nowhere does not exist"),
        ({"fine_tune_from": ""}, "--fine-tune-from"),
        ({"beam_args": ["runner=Flink"]}, "--beam-arg: must look like --option=value"),
    ],
)
def test_a_wrong_flag_is_named_in_one_line(load, flags, message):
    with pytest.raises(InputError) as caught:
        load(**flags)
    assert message in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("yaml", "message"),
    [
        ("stepz: 5", "stepz in .*run.yaml is not an option. Did you mean steps?"),
        ("steps: true", "steps in .*run.yaml: should be a valid integer"),
        ("steps: [1, 2]", "steps in .*run.yaml: should be a valid integer"),
        ("learning_rate: 0,001", "learning_rate in .*run.yaml: should be a valid number"),
        ("batch-size: 2\nbatch_size: 4", "line 2: batch_size is set twice"),
        ("training:\n  steps: 5", "line 2: options are not nested"),
        ("workdir: there", "Give it on the command line"),
        ("no-push: true", "Write `push: false`"),
        ("run_id: mine", "is not an option"),
        ("steps:5", "lines of the form `option: value`"),
        ("steps: 5\n\tseed: 1", "line 2 is not valid YAML"),
        ("# café\n".encode("cp1252"), "not UTF-8"),
        pytest.param("#" * 200_000, "larger than", id="huge"),
        pytest.param("steps: " + "[" * 5000, "options are not nested", id="deep"),
    ],
)
def test_a_wrong_file_is_named_in_one_line(load, yaml, message):
    with pytest.raises(InputError, match=message) as caught:
        load(yaml)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    "runner", ["DaskRunner", "dask", "apache_beam.runners.dask.dask_runner.DaskRunner"]
)
def test_dask_is_refused(load, runner):
    with pytest.raises(InputError, match="loses records"):
        load(f"beam-arg: --runner={runner}")


def test_a_clusters_workers_get_the_users_image_and_our_plugin(load):
    from apache_beam.options.pipeline_options import PipelineOptions

    for option in ("sdk_container_image", "environment_config"):
        config = load(f"beam_args:\n  - --runner=FlinkRunner\n  - --{option}=mine:1\n")
        seen = PipelineOptions(component_beam_args(config.beam_args)).get_all_options()
        assert (seen["runner"], seen["sdk_container_image"]) == ("FlinkRunner", "mine:1")
        assert seen["beam_plugins"][0].rpartition(".")[0] == "shelfsight.pipeline.beam_worker"


def test_local_beam_options_download_and_build_nothing():
    assert component_beam_args([]) == []
    image, *own, runner = component_beam_args(["--runner=DirectRunner", "--direct_num_workers=2"])
    assert image.startswith("--sdk_container_image=")
    assert "--direct_num_workers=2" in own
    assert runner == "--runner=FnApiRunner"


@pytest.mark.parametrize("name", ["bccd", "BCCD_Dataset", "shelf-2024.v2", "7"])
def test_a_safe_folder_name_is_kept(name):
    assert default_name(Path("/data", name)) == name


def test_other_folder_names_become_safe_and_stay_distinct():
    folders = ["货架", "商品", "my shop", "my  shop", "My Shop", "my-shop", "café", "cafè", "[a]*"]
    folders += ["x" * 70, "x" * 71, "-a", "a_", "\udcff"]
    names = [default_name(Path("/data", folder)) for folder in folders]
    assert len(set(names)) == len(folders)
    assert all(SAFE_NAME.fullmatch(name) for name in names)
    assert names[2].startswith("my-shop-")


def test_the_name_does_not_depend_on_how_the_path_is_written(tmp_path, monkeypatch):
    (tmp_path / "shop/images").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "shop")
    assert default_name(Path()) == default_name(Path("images/..")) == "shop"
    assert default_name(Path("cafe\u0301")) == default_name(Path("caf\u00e9"))
