"""All that we change inside TFX and Beam, because no option does it. Each change has a test."""

import os

from apache_beam.io.localfilesystem import LocalFileSystem
from tfx_bsl.coders import batch_util

from shelfsight.components.beam_setup import use_local_runner

PHOTOS_PER_BATCH = 16


def prepare_process() -> None:
    """Call it before a component is launched."""
    use_local_runner()
    # TFX's readers otherwise grow a batch to 1,000 records, which is gigabytes of photos.
    batch_util._BATCH_SIZE_CAP = PHOTOS_PER_BATCH
    # Keeps a run's paths relative. Beam's own makes them absolute, and its sinks then take a `[`
    # in the work folder's path for a pattern, and lose what they wrote.
    LocalFileSystem.split = lambda _, path: os.path.split(os.path.normpath(path))
