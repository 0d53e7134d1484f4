"""What a whole default `run` on Toys costs beside one training, into results/speed.json."""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import command_seconds, machine, save

from dr4sr import StoredRun

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a new folder for the run")
    with TemporaryDirectory() as scratch:
        folder = parser.parse_args().keep or Path(scratch, "run")
        if folder.exists():
            parser.error(f"{folder} exists, and its stages would be reused.")
        one = command_seconds("train", "toys", "--variant", "original", "--out", scratch)
        whole = command_seconds("run", "toys", "--out", folder)
        stages = list(StoredRun(folder).store.search("*"))
    by_stage = {
        name: sum(stage.cpu_seconds for stage in stages if stage.name == name)
        for name in sorted({stage.name for stage in stages})
    }
    row = {
        "ratio": whole / one,
        "ours": {"seconds": whole, "cpu_seconds": by_stage},
        "baseline": {"seconds": one},
        "trainings": sum(stage.name == "train" for stage in stages),
        "machine": machine(os.cpu_count() or 1),
    }
    save("speed.json", {"verdict_cost": row})
    print(row)
