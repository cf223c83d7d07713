"""What the serving benchmarks share: a server of their own, over a copy of a pushed model."""

import argparse
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import grpc
import psutil

from shelfsight.serving import wire, wire_pb2
from shelfsight.storage.workdir import Workdir


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("workdir", type=Path, help="a work folder; it is only read")
    parser.add_argument("photo", type=Path, help="a JPEG or PNG file")
    parser.add_argument("--name", help="the model; default: the only one")
    return parser


@dataclass
class Server:
    address: str
    url: str
    process: psutil.Process
    model_dir: Path  # Holds version 1.

    def connect(self) -> grpc.Channel:
        """A connection of its own, as a separate client would have."""
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
        return grpc.insecure_channel(self.address, options)

    def megabytes(self) -> float:
        return self.process.memory_info().rss / 2**20


def predict(channel: grpc.Channel, *images: bytes, timeout: float = 120) -> int:
    """Sends the bytes unchecked, and gives the version that answered."""
    tensor = {"dtype": wire_pb2.DT_STRING, "tensor_shape": {"dim": [{"size": len(images)}]}}
    inputs = {"image_bytes": wire_pb2.Tensor(**tensor, string_val=images)}
    request = wire_pb2.PredictRequest(model_spec={"name": "model"}, inputs=inputs)
    answer = channel.unary_unary(wire.PREDICT_METHOD)(request.SerializeToString(), timeout=timeout)
    return wire_pb2.PredictResponse.FromString(answer).model_spec.version.value


def median_ms(work: Callable[[], object], runs: int, warmups: int = 2) -> float:
    times = []
    for _ in range(warmups + runs):
        started = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times[warmups:])


def served_folder(arguments: argparse.Namespace) -> Path:
    workdir = Workdir(arguments.workdir)
    name = workdir.choose_name(arguments.name)
    return workdir.model_dir(name) / str(workdir.served_version(name))


@contextmanager
def serving(version: Path) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as scratch:
        model_dir = Workdir(Path(scratch)).model_dir("model")
        shutil.copytree(version, model_dir / "1")
        with _listening("serve", "--workdir", scratch, "--rest-port", "0") as (line, process):
            yield Server(
                *re.search(r"gRPC on (\S+), REST on (\S+)", line).groups(), process, model_dir
            )


@contextmanager
def web_app(server: Server) -> Iterator[tuple[str, psutil.Process]]:
    with _listening("web", "--server", server.address) as (line, process):
        yield line.split()[-1], process


@contextmanager
def _listening(*arguments: str) -> Iterator[tuple[str, psutil.Process]]:
    """Runs a command on a free port, and gives the line in which it says where."""
    command = [Path(sys.executable).with_name("shelfsight"), *arguments, "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            for line in process.stderr:
                print(line, end="", file=sys.stderr)
                if line.startswith("Listening"):
                    yield line, psutil.Process(process.pid)
                    return
            sys.exit("The server did not start.")
        finally:
            process.terminate()
            print(process.communicate()[1], end="", file=sys.stderr)
