"""TFX's BeamDagRunner, with a hook around each component."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar

from tfx.orchestration.beam.beam_dag_runner import BeamDagRunner, PipelineNodeAsDoFn
from tfx.proto.orchestration import pipeline_pb2

from shelfsight.pipeline.library_patches import prepare_process

Hook = Callable[[str], AbstractContextManager[None]]

# Beam pickles the DoFn, and runs the copy in this thread.
_hook: ContextVar[Hook] = ContextVar("hook")


class _HookedNode(PipelineNodeAsDoFn):
    def _run_node(self) -> None:
        with _hook.get()(self._node_id):
            super()._run_node()


class _Runner(BeamDagRunner):
    _PIPELINE_NODE_DO_FN_CLS = _HookedNode


def run_on_beam(pipeline: pipeline_pb2.Pipeline, around_each_component: Hook) -> None:
    prepare_process()
    _hook.set(around_each_component)
    _Runner().run_with_ir(pipeline)
