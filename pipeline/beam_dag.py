"""TFX's BeamDagRunner, with a hook around each component."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar

from apache_beam.io.localfilesystem import LocalFileSystem
from tfx.orchestration.beam.beam_dag_runner import BeamDagRunner, PipelineNodeAsDoFn
from tfx.proto.orchestration import pipeline_pb2
from tfx_bsl.coders import batch_util

from shelfsight.components.beam_setup import use_local_runner

PHOTOS_PER_BATCH = 16

Hook = Callable[[str], AbstractContextManager[None]]

# Beam pickles the DoFn, and runs the copy in this thread.
_hook: ContextVar[Hook] = ContextVar("hook")


class _HookedNode(PipelineNodeAsDoFn):
    def _run_node(self) -> None:
        with _hook.get()(self._node_id):
            super()._run_node()


class _Runner(BeamDagRunner):
    _PIPELINE_NODE_DO_FN_CLS = _HookedNode


def prepare_process() -> None:
    """What a process must set before it launches a component. No option does any of this."""
    use_local_runner()
    # TFX's readers otherwise grow a batch to 1,000 records, which is gigabytes of photos.
    batch_util._BATCH_SIZE_CAP = PHOTOS_PER_BATCH
    # Beam's own makes a path absolute, and its sinks then take a `[` in that for a pattern.
    LocalFileSystem.split = lambda _, path: os.path.split(os.path.normpath(path))


def run_on_beam(pipeline: pipeline_pb2.Pipeline, around_each_component: Hook) -> None:
    prepare_process()
    _hook.set(around_each_component)
    _Runner().run_with_ir(pipeline)
