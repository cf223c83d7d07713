"""The records' schema, curated: an inferred one makes boxes dense if each image has just one."""

from tensorflow_metadata.proto.v0 import schema_pb2
from tfx.dsl.component.experimental.annotations import OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Schema
from tfx.utils import io_utils

from shelfsight.data import record_keys as keys
from shelfsight.data.limits import MAX_BOXES_PER_IMAGE


def record_schema(class_count: int, whole_photos: bool = False) -> schema_pb2.Schema:
    schema = schema_pb2.Schema()

    def per_image(name: str, kind: int, size: int = 1, **domain: object) -> None:
        shape = {"dim": [{"size": size}]}
        presence = {"min_fraction": 1, "min_count": 1}
        schema.feature.add(name=name, type=kind, shape=shape, presence=presence, **domain)

    def per_box(name: str, kind: int, **domain: object) -> None:
        count = {"max": MAX_BOXES_PER_IMAGE}
        schema.feature.add(
            name=name, type=kind, value_count=count, presence={"min_count": 1}, **domain
        )

    per_image(keys.ENCODED, schema_pb2.BYTES)
    per_image(keys.FILENAME, schema_pb2.BYTES)
    per_image(keys.SHA256, schema_pb2.BYTES)
    per_image(keys.FORMAT, schema_pb2.BYTES)
    per_image(keys.SHAPE, schema_pb2.INT, size=3, int_domain={"min": 1})
    for name in (keys.HEIGHT, keys.WIDTH, keys.CHANNELS):
        per_image(name, schema_pb2.INT, int_domain={"min": 1})
    for name in (keys.XMIN, keys.YMIN, keys.XMAX, keys.YMAX):
        per_box(name, schema_pb2.FLOAT, float_domain={"min": 0, "max": 1, "disallow_nan": True})
    per_box(keys.LABEL, schema_pb2.INT, int_domain={"min": 1, "max": class_count})
    per_box(keys.LABEL_TEXT, schema_pb2.BYTES)
    for name in (keys.DIFFICULT, keys.TRUNCATED):
        per_box(name, schema_pb2.INT, int_domain={"min": 0, "max": 1})
    if whole_photos:
        per_image(keys.CLASS_LABEL, schema_pb2.INT, int_domain={"min": 1, "max": class_count})
        per_image(keys.CLASS_TEXT, schema_pb2.BYTES)
    return schema


def statistics_schema(class_count: int, whole_photos: bool = False) -> schema_pb2.Schema:
    """Without the image bytes, which statistics would hold and count as if they were words."""
    features = record_schema(class_count, whole_photos).feature
    return schema_pb2.Schema(feature=[item for item in features if item.name != keys.ENCODED])


@component
def SchemaGen(
    class_count: Parameter[int],
    code: Parameter[str],
    schema: OutputArtifact[Schema],
    for_statistics: OutputArtifact[Schema],
    whole_photos: Parameter[bool] = False,
) -> None:
    for artifact, make in ((schema, record_schema), (for_statistics, statistics_schema)):
        io_utils.write_pbtxt_file(f"{artifact.uri}/schema.pbtxt", make(class_count, whole_photos))
