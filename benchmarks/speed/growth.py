"""Time and peak memory on synthetic logs of 0.2, 2 and 20 million events, into results/growth.json.

An epoch is its set-up plus the mean of 50 steps times its steps. Decoding and ranking are timed on
a sample of users. Everything else is run whole.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from harness import Facts, machine, measure, peak_megabytes, save, serve, timed

from dr4sr.config.load import load_config
from dr4sr.config.schedule import Schedule
from dr4sr.data.load import load_dataset
from dr4sr.data.sequences import Sequences

EVENTS = (200_000, 2_000_000, 20_000_000)
EVENTS_PER_ITEM = 40
STEPS, USERS = 50, 500


def write_log(path: str, events: int) -> Facts:
    """Users of 10 events on average and three of 50,000, who mostly move to a related item."""
    rng, items = np.random.default_rng(0), events // EVENTS_PER_ITEM
    giants = [min(50_000, events // 40)] * 3
    lengths = np.append(giants, 4 + rng.geometric(1 / 6, (events - sum(giants)) // 10))
    users = np.repeat(np.arange(len(lengths)), lengths)
    jumps = rng.random(len(users)) < 0.5
    jumps[np.cumsum(lengths) - lengths] = True
    start = np.maximum.accumulate(np.where(jumps, np.arange(len(users)), 0))
    walked = np.cumsum(rng.integers(1, 30, len(users)))
    landed = (items * rng.random(len(users)) ** 2).astype(np.int64)
    chosen = (landed[start] + walked - walked[start]) % items
    table = pa.table({"user": users, "item": chosen, "time": 1_600_000_000 + np.arange(len(users))})
    pyarrow.csv.write_csv(table, path)
    return {}


def _epoch(task: Any, schedule: Schedule) -> Facts:
    from stopwatch import round_seconds

    setup, batches = timed(lambda: task.batches(np.random.default_rng(0)))
    task.batches = lambda rng: batches
    times = round_seconds(task, replace(schedule, round_steps=STEPS, max_rounds=2))[0]
    return {"seconds": setup + times[1] / STEPS * len(batches), "step_seconds": times[1] / STEPS}


def stages(path: str) -> Facts:
    from dr4sr.evaluation.ranking import rank_targets
    from dr4sr.regenerator.decoding import decode
    from dr4sr.regenerator.mining import mine
    from dr4sr.regenerator.network import Regenerator
    from dr4sr.regenerator.pairing import pair, regenerator_sources
    from dr4sr.regenerator.pretraining import PretrainingTask
    from dr4sr.stages.train import TaskSettings
    from dr4sr.training.optimizers import choose_updates

    config, facts = (
        load_config(settings={"data.split": "leave-one-out", "data.bound_users": False}),
        {},
    )

    def note(name: str, measured: Facts) -> None:
        facts[name] = measured | {"peak_mb_so_far": peak_megabytes()}

    def step(name: str, work: Any, per: int = 1) -> Any:
        seconds, result = timed(work)
        note(name, {"seconds": seconds / per})
        return result

    dataset = step("read", lambda: load_dataset(Path(path), config.data))
    items = len(dataset.items)
    patterns = step("mine", lambda: mine(dataset.train, 5, 2))
    sources = regenerator_sources(dataset.train, config.pairing)[0]
    pairs = step("pair", lambda: pair(sources, patterns, 10, np.random.default_rng(0)))

    network = Regenerator(items, 50, config.regenerator)
    choose_updates(network.items, config.pretraining)
    pretraining = PretrainingTask(network, sources, patterns, pairs, 256)
    note("regenerator_epoch", _epoch(pretraining, config.pretraining))
    sample: Sequences = sources.take(slice(-USERS, None))
    for name, gamma in (("restricted", 0.0), ("generalized", 1.0)):
        settings = replace(config.decoding, gamma=gamma)
        step(f"decode_{name}_per_user", lambda s=settings: decode(network, sample, s, 0), USERS)
    del pretraining

    for name in ("drawn", "original"):
        settings = TaskSettings.of(config, config.variants[name])
        seconds, task = timed(lambda s=settings: s.build(config.model, dataset))
        epoch = _epoch(task, config.training)
        note(f"sasrec_epoch_{name}", epoch | {"seconds": epoch["seconds"] + seconds})
    held_out = dataset.validation.take(slice(-USERS, None))
    step("rank_per_user", lambda: rank_targets(task.model, held_out, True), USERS)
    return facts | {"items": items, "users": len(dataset.users), "patterns": len(patterns)}


def teacher(path: str) -> Facts:
    """Its two stages, whole, under the default settings."""
    from dr4sr.experiment.build import build
    from dr4sr.experiment.plan import Planner
    from dr4sr.runs.store import Store
    from dr4sr.stages.stage import Workspace

    config = load_config()
    space = Workspace(load_dataset(Path(path), config.data), Store(Path(path).with_name("run")))
    built = build(Planner(space).needed(config, ["labels"]).values())
    return {stage.name: stage.output().cpu_seconds for stage in built}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--teacher", action="store_true", help="into results/growth-teacher.json")
    parser.add_argument("--events", type=int, nargs="+", default=EVENTS)
    options, results = parser.parse_args(), {}
    part, threads = "teacher" if options.teacher else "stages", options.threads
    for events in options.events:
        with TemporaryDirectory() as scratch:
            path = str(Path(scratch, "log.csv"))
            measure("growth.py", "write_log", threads, path=path, events=events)
            results[str(events)] = measure("growth.py", part, threads, path=path)
        save(
            "growth-teacher.json" if options.teacher else "growth.json",
            results | {"machine": machine(threads)},
        )
    for name, first in results[str(options.events[0])].items():
        cells = [
            one[name]["seconds"] if isinstance(first, dict) else one[name]
            for one in results.values()
        ]
        print(f"{name:30}" + "".join(f"{cell:12.4g}" for cell in cells))


if __name__ == "__main__":
    serve(write_log, stages, teacher) if sys.argv[1:2] in (
        ["write_log"],
        ["stages"],
        ["teacher"],
    ) else main()
