"""All that we change inside TFX and Beam, because no option does it. A new pin must recheck it."""

import os
import zlib
from functools import cache, lru_cache
from types import MethodType
from typing import Any

from apache_beam.io.filesystem import CompressedFile, CompressionTypes
from apache_beam.io.localfilesystem import LocalFileSystem
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import worker_handlers
from apache_beam.runners.worker.statesampler import StateSampler
from apache_beam.transforms import core
from tfx_bsl.coders import batch_util

from shelfsight.components.beam_setup import use_local_runner

PHOTOS_PER_BATCH = 16
_SAMPLING_PERIOD_MS = 10


@cache
def prepare_process() -> None:
    """Call it before a component is launched."""
    use_local_runner()
    # TFX's readers otherwise grow a batch to 1,000 records, which is gigabytes of photos.
    batch_util._BATCH_SIZE_CAP = PHOTOS_PER_BATCH
    # Beam's own makes a path absolute, and its sinks then take a `[` in that for a pattern.
    LocalFileSystem.split = lambda _, path: os.path.split(os.path.normpath(path))
    _store_gzip_uncompressed()
    _cut_fixed_costs()


def _store_gzip_uncompressed() -> None:
    """Transform always writes gzip. Pixels shrink by a third, for more time than their resizing."""
    initialize = CompressedFile._initialize_compressor

    def store(file: Any) -> None:
        initialize(file)
        if file._compression_type == CompressionTypes.GZIP:
            file._compressor = zlib.compressobj(0, zlib.DEFLATED, file._gzip_mask)

    CompressedFile._initialize_compressor = store


def _cut_fixed_costs() -> None:
    """TFX's pipelines have hundreds of small stages, and Beam pays each of these for each."""
    PipelineOptions.view_as = lru_cache(maxsize=256)(PipelineOptions.view_as)  # Parses the flags.
    worker_handlers.STATE_CACHE_SIZE_MB = 0  # Weighing an entry walks all loaded modules.
    StateSampler.__init__.__defaults__ = (_SAMPLING_PERIOD_MS,)  # A stage ends at the next sample.

    signature_of = core.get_signature
    of_method = lru_cache(maxsize=1024)(lambda function: signature_of(MethodType(function, object)))
    core.get_signature = lambda f: (
        of_method(f.__func__) if isinstance(f, MethodType) else signature_of(f)
    )
