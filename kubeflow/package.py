"""`shelfsight kubeflow compile`: the DAG as a KFP package, with a step for each TFX component.

TFX's own Kubeflow runner writes a package for Vertex AI, which open-source KFP does not run.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml
from google.protobuf.json_format import MessageToDict
from kfp import dsl

from shelfsight.data.annotation import Dataset
from shelfsight.kubeflow import tasks
from shelfsight.kubeflow.cluster import GPU, Cluster
from shelfsight.kubeflow.parameters import DEFAULTS, given_parameters
from shelfsight.pipeline.config import load_config
from shelfsight.storage.mysql import PASSWORD_VARIABLE, URL_VARIABLE
from shelfsight.support.errors import InputError
from shelfsight.support.logs import command_log

PIPELINE_NAME = "shelfsight"
SUFFIXES = (".yaml", ".yml")
SECRET_KEYS = {"url": URL_VARIABLE, "password": PASSWORD_VARIABLE}


def compile_package(output: Path, config_file: Path | None, flags: dict[str, Any]) -> None:
    """`flags` holds the fields of a Cluster, and defaults for the run parameters."""
    if output.suffix not in SUFFIXES:
        raise InputError(f"--output {output} must end in .yaml, or KFP will not take it.")
    if not output.parent.is_dir():
        raise InputError(f"--output: {output.parent} is not a folder.")
    settings = {key: value for key, value in flags.items() if key in Cluster.model_fields}
    options = {key: value for key, value in flags.items() if key not in settings}
    defaults = DEFAULTS | given_parameters(config_file, options)
    # A step that only waits for its workers must not hold a GPU.
    cluster = Cluster.from_flags(settings | {"only_workers_train": defaults["workers"] > 1})

    pipeline = _define_pipeline(cluster, defaults, _upstream_nodes())
    spec, platform = MessageToDict(pipeline.pipeline_spec), MessageToDict(pipeline.platform_spec)
    if not cluster.only_workers_train and (resources := _resources(cluster)):
        spec["deploymentSpec"]["executors"]["exec-trainer"]["container"]["resources"] = resources
    output.write_text(yaml.safe_dump_all([spec, platform]))


def _upstream_nodes() -> dict[str, list[str]]:
    """The edges of the DAG, in an order to run it in. Data and weights have no part in them."""
    with command_log("kubeflow"):
        from shelfsight.pipeline.dag import create_pipeline

        config = load_config(Path(), Path(), None, {})
        no_training = {"options": {}, "weights": {"sha256": ""}, "code": ""}
        nodes = create_pipeline(config, Dataset(Path(), (), ()), no_training).components
    return {node.id: sorted(before.id for before in node.upstream_nodes) for node in nodes}


def _define_pipeline(
    cluster: Cluster, defaults: dict[str, Any], upstream: dict[str, list[str]]
) -> Any:
    @dsl.pipeline(name=PIPELINE_NAME)
    def pipeline(
        data: str = defaults["data"],
        name: str = defaults["name"],
        model: str = defaults["model"],
        steps: int = defaults["steps"],
        batch_size: int = defaults["batch_size"],
        workers: int = defaults["workers"],
        min_map: float = defaults["min_map"],
        options: dict = defaults["options"],
    ) -> None:
        """Trains a detector on a Pascal VOC folder, and pushes it if it is good enough.

        Args:
            data: A folder on the volume or in the bucket, or any bucket's URL.
            name: The model's name. Empty: the folder's.
            model: ssd_mobile or ssd_vgg_300.
            steps: Training steps. 0: follows the data's size.
            batch_size: Images per step, over all workers.
            workers: Training pods.
            min_map: The lowest map50 that is pushed.
            options: Other options of `shelfsight run`, as {"skip_invalid": true}.
        """
        start = _task(cluster, "start", tasks.start)(
            cluster=cluster.model_dump_json(),
            data=data,
            name=name,
            model=model,
            steps=steps,
            batch_size=batch_size,
            workers=workers,
            min_map=min_map,
            options=options,
        )
        added: dict[str, dsl.PipelineTask] = {}
        for node, names in upstream.items():
            first, *others = [added[before] for before in names] or [start]
            task = _task(cluster, node, tasks.SHOWING.get(node, tasks.plain_node))
            added[node] = task(run=first.outputs["Output"], node=node).after(*others)
        _task(cluster, "gate-verdict", tasks.gate_verdict)(run=added["Pusher"].outputs["Output"])

    return pipeline


def _task(cluster: Cluster, name: str, function: Callable) -> Callable[..., dsl.PipelineTask]:
    component = dsl.component(function, base_image=cluster.image, install_kfp_package=False)
    # Not a display name: with one, older backends can't find the task's output.
    component.component_spec.name = re.sub("(?<=[a-z])(?=[A-Z])", "-", name).lower()

    def add(**arguments: Any) -> dsl.PipelineTask:
        task = component(**arguments)
        task.set_caching_options(False)  # KFP's cache can't see the data. TFX's decides.
        task.platform_config["kubernetes"] = _pod_settings(cluster)
        return task

    return add


def _pod_settings(cluster: Cluster) -> dict[str, Any]:
    """Only fields that KFP 2.0 has, since a backend refuses those that it does not know."""
    settings: dict[str, Any] = {}
    if not cluster.bucket:
        settings["pvcMount"] = [{"constant": cluster.volume, "mountPath": cluster.mount}]
    if cluster.metadata_secret:
        keys = [{"secretKey": key, "envVar": variable} for key, variable in SECRET_KEYS.items()]
        settings["secretAsEnv"] = [{"secretName": cluster.metadata_secret, "keyToEnv": keys}]
    return settings


def _resources(cluster: Cluster) -> dict[str, Any]:
    """Likewise: a newer SDK's setters would add fields that older backends refuse."""
    resources = {
        "cpuRequest": cluster.cpu,
        "memoryRequest": cluster.gigabytes,
        "accelerator": cluster.gpus and {"type": GPU, "count": str(cluster.gpus)},
    }
    return {key: value for key, value in resources.items() if value}
