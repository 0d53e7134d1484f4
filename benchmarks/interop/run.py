"""Export the demo log's variants, and train on them in the real RecBole and RecTools."""

import argparse
import json
import platform
import subprocess
import tempfile
from pathlib import Path

from arms import MAX_LENGTH, WIDTH

import dr4sr

HERE = Path(__file__).resolve().parent
FRAMEWORKS = ("recbole", "rectools")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variants", default="original,dr4sr")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--steps", type=int, default=150, help="in a round")
    parser.add_argument("--run", type=Path, default=Path("runs/interop"))
    parser.add_argument("--to", type=Path, default=HERE.parent / "results" / "interop.json")
    options = parser.parse_args()

    settings = {"model.width": WIDTH, "model.max_length": MAX_LENGTH, "data.split": "leave-one-out"}
    run = dr4sr.run(
        "demo", preset="quick", variants=options.variants, settings=settings, out=options.run
    )
    record = {"data": "demo", "machine": platform.machine(), "dr4sr": {"variants": run["variants"]}}
    for framework in FRAMEWORKS:
        with tempfile.TemporaryDirectory() as folder:
            for variant in run["variants"]:
                dr4sr.export(options.run, framework, Path(folder, variant), variant)
            python = HERE.parents[1] / f".venv-{framework}" / "bin" / "python"
            arguments = [HERE / f"in_{framework}.py", folder, options.rounds, options.steps]
            subprocess.run([python, "-W", "ignore", *map(str, arguments)], check=True)
            record[framework] = json.loads(Path(folder, "result.json").read_text())
    options.to.parent.mkdir(parents=True, exist_ok=True)
    options.to.write_text(json.dumps(record, indent=1) + "\n")


if __name__ == "__main__":
    main()
