"""Export `original` and `taught`, and train on them in the real RecBole and RecTools."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from arms import MAX_LENGTH

import dr4sr

HERE = Path(__file__).resolve().parent
# The steps of a round in each.
FRAMEWORKS = {"recbole": 300, "rectools": 600}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frameworks", nargs="+", choices=FRAMEWORKS, default=list(FRAMEWORKS))
    parser.add_argument("--data", default="beauty")
    parser.add_argument("--rounds", type=int, default=12, help="at most")
    parser.add_argument("--steps", type=int, help="in a round")
    parser.add_argument("--run", type=Path, default=Path("runs/interop"))
    parser.add_argument("--to", type=Path, default=HERE.parent / "results" / "interop.json")
    options = parser.parse_args()
    settings = {"model.max_length": MAX_LENGTH, "sources.taught.draws": 8}

    for framework in options.frameworks:
        with tempfile.TemporaryDirectory() as folder:
            for variant in ("original", "taught"):
                dr4sr.regenerate(options.data, variant, out=options.run, settings=settings)
                dr4sr.export(options.run, framework, Path(folder, variant), variant)
            python = HERE.parents[1] / f".venv-{framework}" / "bin" / "python"
            steps = options.steps or FRAMEWORKS[framework]
            arguments = [HERE / f"in_{framework}.py", folder, options.rounds, steps]
            subprocess.run([python, "-W", "ignore", *map(str, arguments)], check=True)
            result = {"data": options.data} | json.loads(Path(folder, "result.json").read_text())
        saved = json.loads(options.to.read_text()) if options.to.exists() else {}
        options.to.write_text(json.dumps(saved | {framework: result}, indent=1) + "\n")


if __name__ == "__main__":
    main()
