"""Gives our settings to Beam's workers in other processes.

A worker that Beam starts imports this as a plugin. A pool of workers loads no plugins, so start it
as `python -m shelfsight.pipeline.beam_worker --port=50000`.
"""

import argparse

from shelfsight.support.environment import set_tensorflow_defaults

set_tensorflow_defaults()  # Before TensorFlow is imported.

from apache_beam.runners.worker import worker_pool_main  # noqa: E402

from shelfsight.pipeline.library_patches import prepare_process  # noqa: E402

prepare_process()

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, required=True)
    # In threads, since a process that the pool starts would lack our settings again.
    pool = worker_pool_main.BeamFnExternalWorkerPoolServicer
    _, server = pool.start(port=parser.parse_args().port)
    server.wait_for_termination()
