"""`shelfsight kubeflow compile`: the DAG as a KFP package, with a step for each TFX component.

TFX's own Kubeflow runner writes a package for Vertex AI, which open-source KFP does not run.
"""

import inspect
import re
from collections.abc import Callable
from inspect import Parameter
from pathlib import Path
from typing import Any

from kfp import dsl
from kfp.compiler import Compiler

from shelfsight.data.annotation import Dataset
from shelfsight.kubeflow import form, tasks
from shelfsight.kubeflow.cluster import GPU, Cluster
from shelfsight.kubeflow.parameters import DEFAULTS, given_parameters
from shelfsight.pipeline.config.loading import load_config
from shelfsight.pipeline.config.options import OPTIONS
from shelfsight.storage.mysql import PASSWORD_VARIABLE, URL_VARIABLE
from shelfsight.support.errors import InputError
from shelfsight.support.logs import command_log

PIPELINE_NAME = "shelfsight"
SUMMARY = "Trains a detector on a folder of labelled photos, and pushes it if it is good enough."
SUFFIXES = (".yaml", ".yml")
SECRET_KEYS = {"url": URL_VARIABLE, "password": PASSWORD_VARIABLE}
S3_KEYS = {"accesskey": "AWS_ACCESS_KEY_ID", "secretkey": "AWS_SECRET_ACCESS_KEY"}  # As KFP's own.


def compile_package(output: Path, config_file: Path | None, flags: dict[str, Any]) -> None:
    """`flags` holds the fields of a Cluster, and defaults for the run parameters."""
    if output.suffix not in SUFFIXES:
        raise InputError(f"--output {output} must end in .yaml, or KFP will not take it.")
    if not output.parent.is_dir():
        raise InputError(f"--output: {output.parent} is not a folder.")
    settings = {key: value for key, value in flags.items() if key in Cluster.model_fields}
    options = {key: value for key, value in flags.items() if key not in settings}
    defaults = DEFAULTS | given_parameters(config_file, options)
    # `workers` is chosen for each run, and a step that then only waits must not hold a GPU.
    # A module file may have a `run_fn`, which runs in the step.
    has_gpus = bool(settings.get("gpus")) and "module_file" not in defaults["options"]
    in_pods = has_gpus or defaults["workers"] > 1 or defaults["parameter_servers"] > 0
    cluster = Cluster.from_flags(settings | {"only_workers_train": in_pods})
    upstream = _upstream_nodes()
    if not cluster.metadata_secret:  # SQLite then has one writer at a time.
        upstream = dict(zip(upstream, [[], *([node] for node in upstream)], strict=False))
    Compiler().compile(_define_pipeline(cluster, defaults, upstream), str(output))


def _upstream_nodes() -> dict[str, list[str]]:
    """The edges of the DAG, in an order to run it in. Data and weights have no part in them."""
    with command_log("kubeflow"):
        from shelfsight.pipeline.dag import training_pipeline
        from shelfsight.pipeline.plan import RunPlan
        from shelfsight.pipeline.recognition import Recognition
        from shelfsight.trainer_module.config import TrainerConfig
        from shelfsight.trainer_module.recognizing.config import RecognizerConfig

        config, recognition = (
            load_config(Path(), Path(), None, {}),
            Recognition("", RecognizerConfig()),
        )
        training = TrainerConfig(options=config.training.model_dump(mode="json"), tiling=None)
        plan = RunPlan(config, Dataset(Path(), (), ()), recognition, training)
        nodes = training_pipeline(plan).components
    return {node.id: sorted(before.id for before in node.upstream_nodes) for node in nodes}


def _define_pipeline(
    cluster: Cluster, defaults: dict[str, Any], upstream: dict[str, list[str]]
) -> Any:
    def pipeline(*values: Any) -> None:
        start = _task(cluster, "start", form.start)(
            cluster=cluster.model_dump_json(), **dict(zip(defaults, values, strict=True))
        )
        added: dict[str, dsl.PipelineTask] = {}
        for node, names in upstream.items():
            first, *others = [added[before] for before in names] or [start]
            task = _task(cluster, node, tasks.SHOWING.get(node, tasks.plain_node))
            added[node] = task(run=first.outputs["Output"], node=node).after(*others)
        _task(cluster, "gate-verdict", tasks.gate_verdict)(run=added["Pusher"].outputs["Output"])
        if not cluster.only_workers_train:
            _request(added["Trainer"], cluster)

    # KFP reads the form from the function's signature and docstring.
    kinds, help_texts = inspect.get_annotations(form.start), {"data": form.DATA_HELP}
    help_texts |= {name: str(OPTIONS[name].description) for name in form.FIELDS}
    help_texts["options"] = form.OPTIONS_HELP
    pipeline.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=value, annotation=kinds[name])
            for name, value in defaults.items()
        ]
    )
    pipeline.__doc__ = f"{SUMMARY}\n\nArgs:" + "".join(
        f"\n    {name}: {text}" for name, text in help_texts.items()
    )
    return dsl.pipeline(pipeline, name=PIPELINE_NAME)


def _task(cluster: Cluster, name: str, function: Callable) -> Callable[..., dsl.PipelineTask]:
    component = dsl.component(function, base_image=cluster.image, install_kfp_package=False)
    # Most steps share one function, after which KFP would name them all.
    component.component_spec.name = re.sub("(?<=[a-z])(?=[A-Z])", "-", name).lower()

    def add(**arguments: Any) -> dsl.PipelineTask:
        task = component(**arguments)
        task.set_caching_options(False)  # KFP's cache can't see the data. TFX's decides.
        task.platform_config["kubernetes"] = _pod_settings(cluster)
        if cluster.s3_endpoint:
            task.set_env_variable("AWS_ENDPOINT_URL", cluster.s3_endpoint)
        return task

    return add


def _pod_settings(cluster: Cluster) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    if not cluster.bucket:
        settings["pvcMount"] = [{"constant": cluster.volume, "mountPath": cluster.mount}]
    for secret, variables in ((cluster.metadata_secret, SECRET_KEYS), (cluster.s3_secret, S3_KEYS)):
        if secret:
            keys = [{"secretKey": key, "envVar": variable} for key, variable in variables.items()]
            settings.setdefault("secretAsEnv", []).append({"secretName": secret, "keyToEnv": keys})
    return settings


def _request(task: dsl.PipelineTask, cluster: Cluster) -> None:
    if cluster.cpu:
        task.set_cpu_request(f"{cluster.cpu:g}")
    if cluster.gigabytes:
        task.set_memory_request(f"{round(cluster.gigabytes * 10**9)}")
    if cluster.gpus:
        task.set_accelerator_type(GPU).set_accelerator_limit(cluster.gpus)
