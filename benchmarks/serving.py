"""Throughput and latency of `dr4sr serve`, with 32 clients on loopback.

    python benchmarks/serving.py RUN

The baseline is the same server with `--batch 1`. Each client keeps one connection, and asks for 10
items for one of the run's real histories as soon as it has its last answer.
"""

import argparse
import asyncio
import json
import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path

import aiohttp
import numpy as np

from dr4sr.recommender.stored_run import StoredRun

CLIENTS = 32
BATCHES = (1, 64)
MAX_REQUESTS = 100_000
WARM_UP_SECONDS = 1.0


@contextmanager
def server(run: Path, batch: int, *flags: str) -> Iterator[str]:
    """Yield the URL of a server with one thread for its model."""
    command = [sys.executable, "-m", "dr4sr", "serve", run, "--port", "0", "--batch", str(batch)]
    command += flags
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            while not (found := re.search(r"http://127\.0\.0\.1:\d+", said)):
                said += process.stderr.readline() or sys.exit(f"The server did not start.\n{said}")
            yield found[0]
        finally:
            process.terminate()


async def measure(url: str, bodies: list[bytes], seconds: float) -> dict[str, float]:
    async def load(session: aiohttp.ClientSession, seconds: float) -> list[float]:
        waiting, latencies = islice(cycle(bodies), MAX_REQUESTS), []
        deadline = time.perf_counter() + seconds

        async def client() -> None:
            while (start := time.perf_counter()) < deadline and (body := next(waiting, None)):
                async with session.post("/recommend", data=body) as response:
                    await response.read()
                latencies.append(time.perf_counter() - start)

        await asyncio.gather(*(client() for _ in range(CLIENTS)))
        return latencies

    timeout = aiohttp.ClientTimeout(total=5)
    async with aiohttp.ClientSession(url, raise_for_status=True, timeout=timeout) as session:
        await load(session, min(WARM_UP_SECONDS, seconds))
        start = time.perf_counter()
        latencies = await load(session, seconds)
        elapsed = time.perf_counter() - start
    median, slow = np.percentile(latencies, [50, 99]) * 1000
    return {
        "requests": len(latencies),
        "per_second": round(len(latencies) / elapsed),
        "p50_ms": round(median, 1),
        "p99_ms": round(slow, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--seconds", type=float, default=8, help="for each batch size")
    parser.add_argument("--to", type=Path, default=Path(__file__).parent / "results/serving.json")
    options = parser.parse_args()
    run = StoredRun(options.run)
    dataset = run.dataset
    users = np.random.default_rng(0).permutation(len(dataset.users))[:5000]
    histories = [dataset.items.decode(dataset.whole[user][-1000:]) for user in users]
    bodies = [json.dumps({"history": history, "k": 10}).encode() for history in histories]
    result = {
        "dataset": dataset.name,
        "items": len(dataset.items),
        "model": run.record.model_name,
        "mean_history": round(float(np.mean([len(one) for one in histories])), 1),
        "clients": CLIENTS,
        "machine": f"{platform.machine()}, {os.cpu_count()} cores",
        "load_before": round(os.getloadavg()[0], 2),
        "rows": [],
    }
    for batch in BATCHES:
        with server(options.run, batch) as url:
            figures = asyncio.run(measure(url, bodies, options.seconds))
        result["rows"].append({"batch": batch} | figures)
    options.to.parent.mkdir(parents=True, exist_ok=True)
    options.to.write_text(json.dumps(result, indent=1) + "\n")
    print(json.dumps(result, indent=1))


if __name__ == "__main__":
    main()
