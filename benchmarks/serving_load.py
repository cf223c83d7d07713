"""A bounded load on loopback, with bad images mixed in and a push and a rollback under way.

Exits with 1 if a good request fails, a bad one is not refused, a change of version is never seen
in the answers, or memory is not flat. Then come the cases of serving_memory.py.
"""

import shutil
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import grpc
import numpy as np
from serving_memory import measure_memory
from serving_setup import Server, argument_parser, predict, served_folder, serving

BAD_EVERY = 10
MAX_GROWTH = 0.05  # Over the last 40% of the requests, when no version changes any more.


@dataclass(frozen=True)
class Answer:
    good_image: bool
    code: grpc.StatusCode
    version: int | None
    at: float
    megabytes: float


class Load:
    def __init__(self, server: Server, photo: bytes, requests: int) -> None:
        self.server, self.photo, self.requests = server, photo, requests
        self.bad_images = [b"", b"no image", photo[:200], photo[:2] + bytes(100_000)]
        self.answers: list[Answer] = []
        self.changes: dict[str, tuple[float, int]] = {}
        self._numbers, self._lock = iter(range(requests)), threading.Lock()
        self._staged = shutil.copytree(server.model_dir / "1", server.model_dir.parents[1] / "next")

    def run_client(self, _: int) -> None:
        with self.server.connect() as channel:
            while (number := self._next_number()) is not None:
                good = number % BAD_EVERY > 0
                bad_image = self.bad_images[number // BAD_EVERY % len(self.bad_images)]
                code, version = grpc.StatusCode.OK, None
                try:
                    version = predict(channel, self.photo if good else bad_image)
                except grpc.RpcError as error:
                    code = error.code()
                now, memory = time.perf_counter(), self.server.megabytes()
                self.answers.append(Answer(good, code, version, now, memory))

    def _next_number(self) -> int | None:
        with self._lock:
            number, pushed = next(self._numbers, None), self.server.model_dir / "2"
            if number == self.requests * 15 // 100:
                self._staged.rename(pushed)
                self.changes["push"] = time.perf_counter(), 2
            elif number == self.requests * 40 // 100:
                pushed.rename(self._staged)
                self.changes["rollback"] = time.perf_counter(), 1
            return number

    def seconds_until_seen(self, change: str) -> float:
        since, version = self.changes[change]
        seen = (a.at - since for a in self.answers if a.at > since and a.version == version)
        return min(seen, default=float("inf"))


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("--requests", type=int, default=2000)
    parser.add_argument("--clients", type=int, default=8)
    arguments = parser.parse_args()
    with serving(served_folder(arguments)) as server, ThreadPoolExecutor(arguments.clients) as pool:
        load = Load(server, arguments.photo.read_bytes(), arguments.requests)
        list(pool.map(load.run_client, range(arguments.clients)))

    good = [a.code for a in load.answers if a.good_image]
    bad = [a.code for a in load.answers if not a.good_image]
    failed = len(good) - good.count(grpc.StatusCode.OK)
    refused = bad.count(grpc.StatusCode.INVALID_ARGUMENT)
    delays = {change: load.seconds_until_seen(change) for change in load.changes}
    memory = [np.median(part) for part in np.array_split([a.megabytes for a in load.answers], 10)]
    growth = memory[-1] / memory[6] - 1
    print("| Measure | Result |\n|---|---|")
    print(f"| Good requests that failed | {failed} of {len(good)} |")
    print(f"| Bad images refused as INVALID_ARGUMENT | {refused} of {len(bad)} |")
    for change, seconds in delays.items():
        print(f"| From the {change} to its first answer | {seconds:.2f} s |")
    print(f"| Server MB in each tenth of the run | {', '.join(f'{m:.0f}' for m in memory)} |")
    print(f"| Growth from the seventh tenth to the last | {growth:+.1%} |")
    unseen = float("inf") in delays.values()
    print()
    bounded = measure_memory(served_folder(arguments), load.photo)
    return int(failed > 0 or refused < len(bad) or unseen or growth > MAX_GROWTH or not bounded)


if __name__ == "__main__":
    sys.exit(main())
