"""Beam's portable job service, with a pool of workers in a process of its own."""

import gzip
import json
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from command_support import shelfsight
from PIL import Image
from servers import free_ports, listens, started
from serving_support import peak_megabytes

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("beam")]


@contextmanager
def beam_cluster(folder):
    """Gives the flags of `run`, and the workers' process."""
    jobs, pool = free_ports(2)
    service = "apache_beam.runners.portability.local_job_service_main", f"--port={jobs}"
    workers = "shelfsight.pipeline.beam_worker", f"--port={pool}"
    options = {
        "runner": "PortableRunner",
        "job_endpoint": f"localhost:{jobs}",
        "environment_type": "EXTERNAL",
        "environment_config": f"localhost:{pool}",
    }
    with (
        started(
            [sys.executable, "-m", *service], folder / "jobs.log", lambda: listens(jobs), cwd="/"
        ),
        started(
            [sys.executable, "-m", *workers], folder / "pool.log", lambda: listens(pool), cwd="/"
        ) as process,
    ):
        yield [f"--beam-arg=--{name}={value}" for name, value in options.items()], process


def run(data, workdir, *options):
    options = "--model", "ssd_mobile", "--min-map", 0, "--json", *options
    return json.loads(shelfsight("run", data, "--workdir", workdir, *options).stdout)


def records(workdir):
    shards = Path(workdir).glob("runs/*/*/VocExampleGen/examples/*/Split-*/*.gz")
    return {shard.name: gzip.decompress(shard.read_bytes()) for shard in shards}


def test_workers_give_the_same_records_embeddings_and_map(tmp_path):
    shelfsight("sample", data := tmp_path / "photos", "--images", 20)
    options = "--steps", 60, "--input-size", 128, "--recognizer", "on"
    here = run(data, tmp_path / "here", *options)
    with beam_cluster(tmp_path) as (flags, _):
        there = run(data, tmp_path / "there", *options, *flags)
    processes = "--direct_running_mode=multi_processing", "--direct_num_workers=2"
    beside = run(data, tmp_path / "beside", *options, *(f"--beam-arg={x}" for x in processes))

    assert len(records(tmp_path / "here")) == 2 and here["metrics"]["map50"] > 0
    for name, result in {"there": there, "beside": beside}.items():
        assert records(tmp_path / name) == records(tmp_path / "here")
        assert result["metrics"] == pytest.approx(here["metrics"], abs=1e-6)
        namers = [next(tmp_path.glob(f"{n}/models/*/1/*/namer.npz")) for n in (name, "here")]
        assert np.array_equal(*(np.load(file)["prototypes"] for file in namers))


def test_a_workers_memory_does_not_grow_with_large_photos(tmp_path):
    random, peaks = np.random.default_rng(0), []
    for count in (60, 180):
        data = tmp_path / f"photos-{count}"
        data.mkdir()
        (data / "classes.txt").write_text("can\n")
        for number in range(count):
            noise = Image.fromarray(random.integers(0, 255, (1500, 2000, 3), np.uint8))
            noise.resize((4000, 3000), Image.Resampling.NEAREST).save(data / f"{number}.jpg")
            (data / f"{number}.txt").write_text("0 0.5 0.5 0.6 0.6\n")
        with beam_cluster(tmp_path) as (flags, workers):
            options = "--steps", 1, "--input-size", 64, "--recognizer", "off", "--no-push"
            run(data, tmp_path / f"work-{count}", *options, *flags)
            peaks.append(
                (peak_megabytes(workers), sum(f.stat().st_size for f in data.iterdir()) / 2**20)
            )
    print("Peak and photos in MB:", peaks)
    (small_peak, small), (large_peak, large) = peaks
    assert large_peak - small_peak < (large - small) / 2
