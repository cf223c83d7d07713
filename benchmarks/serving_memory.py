"""Peak memory of `serve` and `web` under the heaviest requests, each kind alone and then mixed.

A small photo is sent again and again meanwhile. Exits with 1 if a process reaches 3 GB, or if a
small photo fails once the load is over. Linux only. serving_load.py runs this too.
"""

import base64
import io
import json
import re
import socket
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import grpc
import psutil
import requests
from PIL import Image
from serving_setup import Server, argument_parser, predict, served_folder, serving, web_app

MAX_MEGABYTES = 3e9 / 2**20
MEGABYTE = 1 << 20
HOLD_SECONDS = 10  # For which stalled and idle callers stay.
REST_PATH = "/v1/models/model:predict"

Caller = Callable[[], object]


def largest(mode: str, format: str, **options: object) -> bytes:
    file = io.BytesIO()
    Image.new(mode, (10_000, 10_000), (200, 30, 30, 128)[: len(mode)]).save(file, format, **options)
    return file.getvalue()


def rest_body(*images: bytes) -> bytes:
    rows = [{"b64": base64.b64encode(image).decode()} for image in images]
    return json.dumps({"instances": rows}).encode()


def by_grpc(server: Server, *images: bytes, timeout: float = 300) -> str:
    with server.connect() as channel:
        try:
            predict(channel, *images, timeout=timeout)
        except grpc.RpcError as error:
            return error.code().name
    return "OK"


def by_http(url: str, timeout: float = 300, **body: object) -> object:
    try:
        return requests.post(url, timeout=timeout, **body).status_code
    except (requests.Timeout, requests.ConnectionError):
        return "no answer"


def stall(url: str, content: bytes) -> str:
    """Sends all but the last byte."""
    place = urlsplit(url)
    head = f"POST {place.path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(content) + 1}"
    with socket.create_connection((place.hostname, place.port)) as connection:
        connection.sendall(f"{head}\r\n\r\n".encode())
        connection.sendall(content)
        time.sleep(HOLD_SECONDS)
    return "stalled"


def stall_grpc(server: Server, content: bytes) -> str:
    """Through a relay that passes on all but the last megabyte."""
    host, port = server.address.split(":")
    with (
        socket.create_server(("127.0.0.1", 0)) as relay,
        socket.create_connection((host, port)) as far,
    ):
        options = [("grpc.enable_http_proxy", 0)]
        with grpc.insecure_channel(f"127.0.0.1:{relay.getsockname()[1]}", options) as channel:
            method = channel.unary_unary("/tensorflow.serving.PredictionService/Predict")
            call = method.future(content)
            with relay.accept()[0] as near:
                for ends in [(near, far, len(content) - MEGABYTE), (far, near, sys.maxsize)]:
                    threading.Thread(target=pass_on, args=ends, daemon=True).start()
                time.sleep(HOLD_SECONDS)
                call.cancel()
                far.shutdown(socket.SHUT_RDWR)
    return "stalled"


def pass_on(source: socket.socket, target: socket.socket, count: int) -> None:
    with suppress(OSError):
        while count > 0 and (chunk := source.recv(min(count, MEGABYTE))):
            target.sendall(chunk)
            count -= len(chunk)


def idle(url: str) -> str:
    place = urlsplit(url)
    with ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(socket.create_connection((place.hostname, place.port)))
        time.sleep(HOLD_SECONDS)
    return "idle"


def cases(server: Server, web_url: str, photo: bytes) -> dict[str, list[Caller]]:
    opaque, clear = largest("RGB", "PNG"), largest("RGBA", "PNG")
    webp = largest("RGBA", "WEBP", lossless=True, method=0, quality=0)
    rest_url, web_url = server.url + REST_PATH, f"{web_url}/api/detect"
    filler, padded = bytes(60 * MEGABYTE), photo.ljust(40 * MEGABYTE, b"x")
    grpc_call, rest = partial(by_grpc, server), partial(by_http, rest_url)

    def web(content: bytes) -> Caller:
        return partial(by_http, web_url, files={"image": content}, data={"preview": 1})

    alone: dict[str, list[Caller]] = {
        "32 PNGs of 100 megapixels": [partial(grpc_call, opaque)] * 32,
        "32 with alpha, half by REST": [
            partial(grpc_call, clear),
            partial(rest, data=rest_body(clear)),
        ]
        * 16,
        "8 with alpha and 2 WebPs, to the web app": [web(webp)] * 2 + [web(clear)] * 8,
        "24 files of 40 MB, all three ways": [
            partial(grpc_call, padded),
            partial(rest, data=rest_body(padded)),
            web(padded),
        ]
        * 8,
        "8 bodies of 60 MB of `{},`": [partial(rest, data=b"[" + b"{}," * 20 * MEGABYTE)] * 8,
        "48 stalled uploads, all three ways": [
            partial(stall_grpc, server, filler),
            partial(stall, rest_url, filler),
            partial(stall, web_url, padded),
        ]
        * 16,
        "600 idle connections": [partial(idle, rest_url), partial(idle, web_url)],
        "4 abandoned batches of 64 large PNGs": [
            partial(grpc_call, *[opaque] * 64, timeout=5),
            partial(rest, data=rest_body(*[opaque] * 64), timeout=5),
        ]
        * 2,
    }
    # The first would take the places of the images that need more memory.
    mixed = [caller for callers in list(alone.values())[1:] for caller in callers]
    return alone | {"All but the first, at once": mixed}


def peak_megabytes(process: psutil.Process) -> float:
    """Since the last call."""
    folder = Path(f"/proc/{process.pid}")
    peak = int(re.search(r"VmHWM:\s*(\d+)", (folder / "status").read_text())[1]) / 1024
    (folder / "clear_refs").write_text("5")
    return peak


def measure_memory(version: Path, photo: bytes) -> bool:
    """Prints a table, and says whether all went well."""
    passed = True
    print("| Load | Answers | Server MB | Web app MB | Small photos meanwhile | Slowest |")
    print("|---|---|---|---|---|---|")
    with serving(version) as server, web_app(server) as (web_url, web_process):
        for name, callers in cases(server, web_url, photo).items():
            small, slowest = Counter(), 0.0
            with ThreadPoolExecutor(len(callers)) as pool:
                calls = [pool.submit(caller) for caller in callers]
                while wait(calls, timeout=0.5).not_done:
                    sent = time.perf_counter()
                    small[by_grpc(server, photo)] += 1
                    slowest = max(slowest, time.perf_counter() - sent)
            answers = Counter(call.result() for call in calls)
            after = by_http(f"{web_url}/api/detect", files={"image": photo})
            peaks = peak_megabytes(server.process), peak_megabytes(web_process)
            passed &= max(peaks) < MAX_MEGABYTES and after == 200
            print(
                f"| {name} | {listed(answers)} | {peaks[0]:,.0f} | {peaks[1]:,.0f} "
                f"| {listed(small)} | {slowest:.1f} s |",
                flush=True,
            )
        sent = time.perf_counter()
        server.process.terminate()
        server.process.wait()
        print(f"\nThe server then ended {time.perf_counter() - sent:.1f} s after SIGTERM.")
    return passed


def listed(counts: Counter) -> str:
    return ", ".join(f"{count} × {answer}" for answer, count in counts.most_common())


if __name__ == "__main__":
    arguments = argument_parser(__doc__).parse_args()
    sys.exit(not measure_memory(served_folder(arguments), arguments.photo.read_bytes()))
