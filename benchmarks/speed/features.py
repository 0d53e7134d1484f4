"""Each feature through each interface that offers it, into results/features.json.

DR4SR_DATA must hold Yelp with its attributes, and MovieLens in `timed/`.
"""

import argparse
import asyncio
import json
import os
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from harness import Facts, command_seconds, machine, save, timed
from stopwatch import round_seconds

import dr4sr
from dr4sr.config.load import for_variant, load_config
from dr4sr.data.load import load_dataset
from dr4sr.evaluation.ranking import Validation
from dr4sr.exporting.command import FORMATS
from dr4sr.losses.registry import LOSSES
from dr4sr.rerank.registry import RERANKERS

sys.path.append(str(Path(__file__).parents[1]))
import serving
from tasks import NETWORKS, task_of

TIMED = Path(os.environ["DR4SR_DATA"], "timed")
LOGS = {
    "small": (
        str(TIMED / "ml-latest-small.csv"),
        {"data.catalogue": str(TIMED / "ml-latest-small-items.csv")},
    ),
    "large": ("yelp", {}),
}
STEPS, TARGETS, HISTORIES = 12, 1000, 2000
# Only the time is of interest, so the run is barely trained.
BRIEF = {
    "training.round_steps": 100,
    "training.scale_rounds": False,
    "training.max_rounds": 1,
    "run.dropouts": [],
    "run.refit": False,
    "run.baselines": ["popularity", "rules"],
    "diversify.users": 200,
}


def training(log: str, settings: Facts) -> Facts:
    """A step's time for 1,000 targets, and that of ranking as many."""
    dataset, found = load_dataset(log, load_config(settings=settings).data), {}
    validation = Validation(dataset.validation, dataset.mask_history)
    for name in (*NETWORKS, *(name for name in LOSSES if name != "sampled-softmax")):
        config = load_config(settings={"loss.name" if name in LOSSES else "model.name": name})
        task, schedule = task_of(dataset, config), for_variant(config, "original")[0].training
        batches = task.batches(np.random.default_rng([0, 0]))
        examples = sum(len(batches[i % len(batches)].examples) for i in range(STEPS, 2 * STEPS))
        seconds = round_seconds(task, replace(schedule, round_steps=STEPS, max_rounds=2))[0][1]
        found[name] = {
            "train_ms": 1000 * seconds * TARGETS / examples,
            "rank_ms": 1000 * timed(partial(validation.score, task.model, TARGETS))[0],
        }
        print(name, found[name], file=sys.stderr)
    return found


def reranking(run: Path) -> Facts:
    """Lists of 10 from 100 candidates, at the strength that rules none of them out."""
    dataset, found = dr4sr.StoredRun(run).dataset, {}
    users = np.random.default_rng(0).integers(len(dataset.train), size=HISTORIES)
    histories = [dataset.items.decode(dataset.train[user][-50:]) for user in users]
    rows = [(user, item, t) for user, own in enumerate(histories) for t, item in enumerate(own)]
    pd.DataFrame(rows, columns=["user", "item", "time"]).to_csv(log := run / "log.csv", index=False)
    bodies = [json.dumps({"history": history}).encode() for history in histories]
    for method in ("off", *RERANKERS):
        dial = {"diversify": method} | ({} if method == "off" else {"strength": 1})
        flags = [f"--{key}={value}" for key, value in dial.items()]
        recommender = dr4sr.Recommender.load(run, **dial)
        with serving.server(run, 64, *flags) as url:
            http = asyncio.run(serving.measure(url, bodies, 1))
        found[method] = {
            "python_seconds": timed(partial(recommender.recommend, histories), 3)[0],
            "command_seconds": command_seconds(
                "recommend", run, "--input", log, "--to", run / f"{method}.parquet", *flags
            ),
            "http_per_second": http["per_second"],
        }
        print(method, found[method], file=sys.stderr)
    return found


def outputs(run: Path) -> Facts:
    recommender = dr4sr.Recommender.load(run)
    dataset = recommender.dataset
    histories = dataset.test.within(len(dataset.items)).histories.tail(50)
    lists = recommender.recommend([dataset.items.decode(one) for one in histories.tolist()], 20)
    lists.assign(row=lists["user"] + 1)[["row", "item"]].to_csv(run / "lists.csv", index=False)
    calls = {"report": ("report", {}), "evaluate": ("evaluate", {"lists": run / "lists.csv"})}
    for name in (*FORMATS, "onnx"):
        options = {"format": name, "to": run / name, "variant": "drawn", "overwrite": True}
        calls[f"export {name}"] = "export", options
    found = {}
    for name, (command, options) in calls.items():
        flags = [f"--{key}" if x is True else f"--{key}={x}" for key, x in options.items()]
        found[name] = {
            "python_seconds": timed(partial(getattr(dr4sr, command), run, **options))[0],
            "command_seconds": command_seconds(command, run, *flags),
        }
        print(name, found[name], file=sys.stderr)
    return found


if __name__ == "__main__":
    parts = {"training": training, "reranking": reranking, "outputs": outputs}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--sizes", nargs="+", choices=LOGS, default=list(LOGS))
    options = parser.parse_args()
    for size in options.sizes:
        log, settings = LOGS[size]
        with TemporaryDirectory() as scratch:
            if options.parts != ["training"]:
                methods = "all" if "reranking" in options.parts else None
                chosen = {"variants": "drawn", "seeds": 1, "diversify": methods}
                dr4sr.run(log, out=scratch, settings=settings | BRIEF, **chosen)
            for name in options.parts:
                given = (log, settings) if name == "training" else (Path(scratch),)
                save("features.json", {f"{name}, {size}": parts[name](*given)})
    save("features.json", {"machine": machine(os.cpu_count() or 1)})
