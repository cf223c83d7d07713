"""Latency and throughput of `shelfsight serve` over gRPC on loopback, with 1, 4 and 16 clients."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from serving_setup import Server, argument_parser, predict, served_folder, serving


def measure(server: Server, photo: bytes, clients: int, requests: int) -> str:
    def run_client(_: int) -> list[float]:
        milliseconds = []
        with server.connect() as channel:
            for _ in range(max(requests // clients, 1)):
                sent = time.perf_counter()
                predict(channel, photo)
                milliseconds.append(1000 * (time.perf_counter() - sent))
        return milliseconds

    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        times = np.concatenate(list(pool.map(run_client, range(clients))))
    rate = len(times) / (time.perf_counter() - started)
    median, p99 = np.percentile(times, [50, 99])
    return (
        f"| {clients} | {len(times)} | {rate:.1f} | {median:.1f} | {p99:.1f} "
        f"| {server.megabytes():.0f} |"
    )


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--requests", type=int, default=480, help="for each number of clients")
    arguments = parser.parse_args()
    photo = arguments.photo.read_bytes()
    with serving(served_folder(arguments)) as server:
        measure(server, photo, clients=4, requests=8)  # Warms up.
        print("| Clients | Requests | Images/s | Median ms | p99 ms | Server MB |")
        print("|---|---|---|---|---|---|")
        for clients in (1, 4, 16):
            print(measure(server, photo, clients, arguments.requests), flush=True)


if __name__ == "__main__":
    main()
