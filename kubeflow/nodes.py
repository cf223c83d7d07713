"""The DAG in a form that can lie on the volume, and the launch of one of its nodes."""

from tfx.orchestration.local import runner_utils
from tfx.orchestration.metadata import Metadata
from tfx.orchestration.portable.launcher import Launcher
from tfx.proto.orchestration import pipeline_pb2

from shelfsight.kubeflow.cluster import Cluster
from shelfsight.kubeflow.compiled_run import CompiledRun
from shelfsight.pipeline.dag import training_pipeline
from shelfsight.pipeline.history.store import connection_config
from shelfsight.pipeline.launching import compile_pipeline, inside_workdir
from shelfsight.pipeline.library_patches import prepare_process
from shelfsight.pipeline.plan import RunPlan


def freeze(plan: RunPlan, cluster: Cluster) -> CompiledRun:
    pipeline = compile_pipeline(training_pipeline(plan))
    deployment = runner_utils.extract_local_deployment_config(pipeline)
    deployment.ClearField("metadata_connection_config")  # It holds the password.
    pipeline.deployment_config.Pack(deployment)
    nodes = [node.pipeline_node.node_info.id for node in pipeline.nodes]
    content = pipeline.SerializeToString()
    return CompiledRun(config=plan.config, cluster=cluster, nodes=nodes, pipeline=content)


def launch(run: CompiledRun, node: str) -> None:
    pipeline = pipeline_pb2.Pipeline.FromString(run.pipeline)
    deployment = runner_utils.extract_local_deployment_config(pipeline)
    prepare_process()
    with inside_workdir(run.config):
        Launcher(
            pipeline_node=_node(pipeline, node),
            mlmd_connection=Metadata(connection_config(run.config.workdir)),
            pipeline_info=pipeline.pipeline_info,
            pipeline_runtime_spec=pipeline.runtime_spec,
            executor_spec=runner_utils.extract_executor_spec(deployment, node),
            custom_driver_spec=runner_utils.extract_custom_driver_spec(deployment, node),
        ).launch()


def _node(pipeline: pipeline_pb2.Pipeline, name: str) -> pipeline_pb2.PipelineNode:
    return {node.pipeline_node.node_info.id: node.pipeline_node for node in pipeline.nodes}[name]
