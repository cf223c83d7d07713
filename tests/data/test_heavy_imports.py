import subprocess
import sys

PROGRAM = """
import sys
from shelfsight.data.heavy_imports import heavy_imports
with heavy_imports():
    import shelfsight.pipeline.beam_dag, shelfsight.pipeline.dag
print(sorted({"matplotlib", "sklearn", "google.cloud.bigquery"} & set(sys.modules)))

import google.cloud.bigquery
import apache_beam.runners.dataflow.internal.apiclient
from apache_beam.io.filesystem import FileSystem
print("gs" in {one.scheme() for one in FileSystem.get_all_subclasses()})
"""


def test_unused_packages_stay_out_and_beam_keeps_its_buckets_and_dataflow():
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True)
    assert printed.split() == ["[]", "True"]
