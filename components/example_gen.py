"""The TFX component that turns a Pascal VOC folder into records."""

import hashlib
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

from shelfsight.components.recipe import RECORD_SOURCES
from shelfsight.components.record_writer import SPLITS, write_records
from shelfsight.data.annotation import Dataset
from shelfsight.data.reading import read_dataset
from shelfsight.storage.paths import place
from shelfsight.support.digests import source_digest
from shelfsight.support.errors import InputError


class VocExampleGenSpec(types.ComponentSpec):
    # TFX's own file-based ExampleGen would take an edited XML file for a cache hit.
    PARAMETERS = {
        "data": ExecutionParameter(type=str),
        "data_url": ExecutionParameter(type=str, optional=True),
        "data_digest": ExecutionParameter(type=str),
        "problems_digest": ExecutionParameter(type=str),
        "code_digest": ExecutionParameter(type=str),
    }
    INPUTS: dict[str, ChannelParameter] = {}
    OUTPUTS = {"examples": ChannelParameter(type=standard_artifacts.Examples)}


class Executor(base_beam_executor.BaseBeamExecutor):
    def Do(
        self,
        input_dict: dict[str, list[types.Artifact]],
        output_dict: dict[str, list[types.Artifact]],
        exec_properties: dict[str, Any],
    ) -> None:
        # The labels are too many for ML Metadata, so they are read again.
        dataset = read_dataset(Path(exec_properties["data"]))
        if any(exec_properties[key] != value for key, value in _digests(dataset).items()):
            raise InputError(f"{dataset.root} changed after the run started. Run again.")
        [examples] = output_dict["examples"]
        if url := exec_properties.get("data_url"):
            dataset = replace(dataset, root=place(url))
        write_records(dataset, examples.uri, self._make_beam_pipeline(), gzip=True)

        examples.splits = list(SPLITS)
        examples_utils.set_payload_format(examples, example_gen_pb2.FORMAT_TF_EXAMPLE)
        examples.set_string_custom_property("data_digest", dataset.digest)
        examples.set_string_custom_property("skipped_files", json.dumps(dataset.skipped_files))
        examples.set_int_custom_property("boxes", sum(dataset.classes.values()))
        for split in SPLITS:
            count = sum(image.split == split for image in dataset.images)
            examples.set_int_custom_property(f"{split}_images", count)


class VocExampleGen(base_beam_component.BaseBeamComponent):
    """Writes the splits `train` and `eval`, the class list and the manifest of a freshly read
    Dataset. Files with errors are left out and recorded; `require_trainable` refuses them first.

    If the folder is the copy of a bucket, `data_url` is where Beam's workers find the photos.
    """

    SPEC_CLASS = VocExampleGenSpec
    EXECUTOR_SPEC = executor_spec.BeamExecutorSpec(Executor)

    def __init__(self, dataset: Dataset, data_url: str | None = None) -> None:
        super().__init__(
            VocExampleGenSpec(
                data=str(dataset.root.resolve()),
                data_url=data_url,
                code_digest=source_digest(*RECORD_SOURCES),
                examples=types.Channel(type=standard_artifacts.Examples),
                **_digests(dataset),
            )
        )


def _digests(dataset: Dataset) -> dict[str, str]:
    """The manifest holds the problems too, so a cache hit must have had the same ones."""
    problems = hashlib.sha256(ascii(dataset.problems).encode()).hexdigest()
    return {"data_digest": dataset.digest, "problems_digest": problems}
