"""Components outside a run."""

import hashlib

from shelfsight.components.example_gen import VocExampleGen
from shelfsight.data.manifest import MANIFEST_FILE, manifest_files


def example_gen_for(dataset, scratch):
    manifest = manifest_files(dataset)[MANIFEST_FILE]
    folder = scratch / hashlib.sha256(manifest).hexdigest()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MANIFEST_FILE).write_bytes(manifest)
    return VocExampleGen(folder)
