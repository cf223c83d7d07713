"""The DAG in a form that can lie on the volume, and the launch of one of its nodes."""

from tfx.orchestration.local import runner_utils
from tfx.orchestration.metadata import Metadata
from tfx.orchestration.portable.launcher import Launcher
from tfx.proto.orchestration import pipeline_pb2

from shelfsight.data.annotation import Dataset
from shelfsight.kubeflow.plan import Plan
from shelfsight.pipeline.config import RunConfig
from shelfsight.pipeline.dag import compile_run
from shelfsight.pipeline.library_patches import prepare_process
from shelfsight.pipeline.local import from_inside_workdir
from shelfsight.pipeline.store import connection_config

RUN_IN_PODS = "shelfsight.kubeflow.pods.run_fn"


def freeze(config: RunConfig, dataset: Dataset, train_in_pods: bool) -> bytes:
    with from_inside_workdir(config) as inside:
        pipeline = compile_run(inside, dataset)
    deployment = runner_utils.extract_local_deployment_config(pipeline)
    deployment.ClearField("metadata_connection_config")  # It holds the password.
    pipeline.deployment_config.Pack(deployment)
    if train_in_pods:
        run_fn = _node(pipeline, "Trainer").parameters.parameters["run_fn"]
        run_fn.field_value.string_value = RUN_IN_PODS
    return pipeline.SerializeToString()


def launch(plan: Plan, node: str) -> None:
    pipeline = pipeline_pb2.Pipeline.FromString(plan.pipeline)
    deployment = runner_utils.extract_local_deployment_config(pipeline)
    prepare_process()
    with from_inside_workdir(plan.config) as inside:
        Launcher(
            pipeline_node=_node(pipeline, node),
            mlmd_connection=Metadata(connection_config(inside.workdir)),
            pipeline_info=pipeline.pipeline_info,
            pipeline_runtime_spec=pipeline.runtime_spec,
            executor_spec=runner_utils.extract_executor_spec(deployment, node),
            custom_driver_spec=runner_utils.extract_custom_driver_spec(deployment, node),
        ).launch()


def _node(pipeline: pipeline_pb2.Pipeline, name: str) -> pipeline_pb2.PipelineNode:
    return {node.pipeline_node.node_info.id: node.pipeline_node for node in pipeline.nodes}[name]
