"""The TFX component that turns labelled photos into records."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from tfx import types
from tfx.components.util import examples_utils
from tfx.dsl.components.base import base_beam_component, base_beam_executor, executor_spec
from tfx.proto import example_gen_pb2
from tfx.types import standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter

from shelfsight.components.record_writer import write_records
from shelfsight.data.annotation import SPLITS
from shelfsight.data.manifest import read_manifest
from shelfsight.storage.paths import place


class VocExampleGenSpec(types.ComponentSpec):
    # TFX's own file-based ExampleGen would take an edited XML file for a cache hit.
    PARAMETERS = {key: ExecutionParameter(type=str) for key in ("manifest_dir", "code")}
    INPUTS: dict[str, ChannelParameter] = {}
    OUTPUTS = {"examples": ChannelParameter(type=standard_artifacts.Examples)}


class Executor(base_beam_executor.BaseBeamExecutor):
    def Do(
        self,
        input_dict: dict[str, list[types.Artifact]],
        output_dict: dict[str, list[types.Artifact]],
        exec_properties: dict[str, Any],
    ) -> None:
        dataset = read_manifest(place(exec_properties["manifest_dir"]))
        dataset = replace(dataset, root=place(dataset.root))  # It may be a bucket's URL.
        [examples] = output_dict["examples"]
        write_records(dataset, examples.uri, self._make_beam_pipeline(), gzip=True)

        examples.splits = list(SPLITS)
        examples_utils.set_payload_format(examples, example_gen_pb2.FORMAT_TF_EXAMPLE)
        examples.set_string_custom_property("data_digest", dataset.digest)
        examples.set_string_custom_property("skipped_files", json.dumps(dataset.skipped_files))
        examples.set_int_custom_property("boxes", sum(dataset.classes.values()))
        for split in SPLITS:
            count = len(dataset.only(split).images)
            examples.set_int_custom_property(f"{split}_images", count)


class VocExampleGen(base_beam_component.BaseBeamComponent):
    """Writes the splits `train` and `eval`, the class list and the manifest.

    The labels are too many for ML Metadata, so they come from the manifest in `manifest_dir`.
    That folder's name must change with the records, since it is all that the cache sees.
    """

    SPEC_CLASS = VocExampleGenSpec
    EXECUTOR_SPEC = executor_spec.BeamExecutorSpec(Executor)

    def __init__(self, manifest_dir: Path, code: str = "") -> None:
        examples = types.Channel(type=standard_artifacts.Examples)
        spec = VocExampleGenSpec(manifest_dir=str(manifest_dir), code=code, examples=examples)
        super().__init__(spec)
