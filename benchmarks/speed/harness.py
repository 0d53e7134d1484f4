"""One measurement per process, so that each has a peak memory of its own."""

import json
import os
import platform
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Facts = dict[str, Any]
RESULTS = Path(__file__).parents[1] / "results"


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The median seconds of `work`, and its last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return sorted(times)[(repeats - 1) // 2], result


def peak_megabytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak >> (20 if sys.platform == "darwin" else 10)


def serve(*measurements: Callable[..., Facts]) -> None:
    """Run the measurement that `measure` asked this script for."""
    by_name = {one.__name__: one for one in measurements}
    facts = by_name[sys.argv[1]](**json.loads(sys.argv[2]))
    print(json.dumps(facts | {"peak_mb": peak_megabytes()}))


def measure(
    script: str, name: str, threads: int, python: str | Path = sys.executable, **arguments: Any
) -> Facts:
    print(f"Measuring {script}: {name}", file=sys.stderr)
    command = [python, Path(__file__).with_name(script), name, json.dumps(arguments)]
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    output = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout
    return json.loads(output.splitlines()[-1])


def machine(threads: int) -> Facts:
    import torch

    return {
        "cpu": torch.cpu.get_capabilities().get("cpu_name", platform.processor()),
        "cores": os.cpu_count(),
        "threads": threads,
        "torch": torch.__version__,
    }


def save(name: str, facts: Facts) -> None:
    """Replace these keys of a file of results, and keep its others."""
    path = RESULTS / name
    facts = (json.loads(path.read_text()) if path.exists() else {}) | facts
    rounded = json.loads(json.dumps(facts), parse_float=lambda text: float(f"{float(text):.4g}"))
    path.write_text(json.dumps(rounded, indent=1) + "\n")


def command_seconds(*arguments: Any) -> float:
    """Of `dr4sr` with these arguments, from the start of its process to the end."""
    command = [sys.executable, "-m", "dr4sr", *map(str, arguments)]
    return timed(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))[0]
