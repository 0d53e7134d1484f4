"""What the teacher gives, into results/teacher.json.

    OMP_NUM_THREADS=1 python benchmarks/teacher.py [CELL ...] [--runs FOLDER]

Each cell is one `dr4sr run` of `original` and `taught`, and replaces its own entry. DR4SR_DATA must
hold the benchmarks with their attributes, `retailrocket-events.csv`, and the logs in `timed/`.
"""

import argparse
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock

import dr4sr
from dr4sr.evaluation.metrics import per_user

DATA = Path(os.environ["DR4SR_DATA"])
BENCHMARKS = ("beauty", "sports", "toys")
TIMED = ("toys", "beauty", "yelp", "movietweetings-100k", "ml-latest-small", "yoochoose-100k")
MODELS = ("gru4rec", "cl4srec", "bsarec", "hstu", "esasrec")
UNSEARCHED = {"run.dropouts": []}


def cells(runs):
    """Each cell's log, folder and options."""
    found = {}
    for name in BENCHMARKS:
        found[name] = name, name, {"seeds": 3}
        found[f"{name}+content"] = name, name, {"seeds": 3, "settings": {"teacher.content": True}}
    # The largest log takes the dropout that its search chose without content.
    found["sports+content"][2]["settings"] |= {"variants.taught.settings.model.args.dropout": 0.3}
    # With more negatives on both sides, at the dropouts that the searches above chose.
    wider = {"loss.samples": 4096, "variants.taught.settings.model.args.dropout": 0.1} | UNSEARCHED
    for name in ("beauty", "toys"):
        for mark, content in (("", {}), ("+content", {"teacher.content": True})):
            found[f"{name}{mark}-4096"] = name, name, {"seeds": 3, "settings": wider | content}
    for name in TIMED:
        found[f"timed-{name}"] = DATA / f"timed/{name}.csv", f"t-{name}", {}
    catalogues = {
        "toys": runs / "toys-items.csv",
        "movietweetings-100k": DATA / "timed/movietweetings-100k-items.csv",
    }
    for name, path in catalogues.items():
        options = {"settings": {"data.catalogue": str(path), "model.args.dropout": 0.3}}
        found[f"new-items-{name}"] = DATA / f"timed/{name}.csv", f"c-{name}", options
    found["retailrocket"] = DATA / "retailrocket-events.csv", "retailrocket", {}
    for model in MODELS:
        found[model] = "beauty", f"beauty-{model}", {"model": model, "settings": UNSEARCHED}
    chosen = {"variants.taught-sequences.settings.model.args.dropout": 0.1}
    found["sequences"] = "beauty", "beauty", {"variants": "taught-sequences", "settings": chosen}
    found["toys-drawn"] = "toys", "toys", {"variants": "drawn"}
    found["sports-drawn"] = "sports", "sports", {"variants": "drawn"}
    found["toys-gru4rec"] = "toys", "toys-gru", {"variants": "original", "model": "gru4rec"}
    found["toys-drawn-gru4rec"] = "toys", "toys-gru", {"variants": "drawn", "model": "gru4rec"}
    return found


def write_toys_catalogue(runs):
    attributes = json.loads((DATA / "Toys_and_Games_item2attributes.json").read_text())
    rows = [(item, "|".join(map(str, own))) for item, own in attributes.items()]
    pd.DataFrame(rows, columns=["item", "categories"]).to_csv(runs / "toys-items.csv", index=False)


def later_day_targets(name, dataset):
    """The test targets that are of a later day than all their history."""
    log = pd.read_csv(DATA / f"timed/{name}.csv", dtype={"user": str})
    last_two = log.groupby("user").tail(2).groupby("user")["time"]
    return (last_two.max() > last_two.min())[dataset.users.ids[dataset.test.users]].to_numpy()


def measure(log, folder, options):
    settings = options.get("settings", {}) | {"run.refit": False}
    options = {"variants": "taught", "seeds": 1, **options, "settings": settings}
    result = dr4sr.run(log, out=folder, **options)
    facts = {key: result[key] for key in ("seeds", "chosen", "split", "comparisons")}
    run = dr4sr.StoredRun(folder)
    for name, keys in (run.record.trained | run.record.fitted).items():
        stages = [run.store.open(key) for key in keys.values()]
        own = facts[name] = (result["variants"] | result["baselines"])[name]
        own["slices"] = {kind: rows[name] for kind, rows in result["slices"].items() if rows}
        own["dropout"] = stages[0].depends["model"]["args"].get("dropout")
        own["cpu_seconds"] = np.mean([stage.cpu_seconds for stage in stages])
        if log in ("toys", "beauty"):
            later = later_day_targets(log, run.dataset)
            scores = [per_user(stage.ranks("test")[later], "ndcg@10") for stage in stages]
            own["later_day_ndcg@10"] = np.mean(scores)
        if "labels" in stages[0].inputs:
            labels = stages[0].input("labels")
            own["teacher_cpu_seconds"] = labels.cpu_seconds + labels.input("teacher").cpu_seconds
    return json.loads(json.dumps(facts), parse_float=lambda text: round(float(text), 5))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cells", nargs="*", metavar="CELL")
    parser.add_argument("--runs", type=Path, default=Path("runs/teacher"))
    parser.add_argument("--to", type=Path, default=Path(__file__).parent / "results/teacher.json")
    arguments = parser.parse_args()
    arguments.runs.mkdir(parents=True, exist_ok=True)
    write_toys_catalogue(arguments.runs)
    known = cells(arguments.runs)
    if unknown := set(arguments.cells) - set(known):
        parser.error(f"Unknown cell {min(unknown)}. Choose from: {', '.join(known)}.")
    for cell in arguments.cells or known:
        log, folder, options = known[cell]
        facts = measure(log, arguments.runs / folder, options)
        with FileLock(arguments.runs / ".results.lock"):
            saved = json.loads(arguments.to.read_text()) if arguments.to.exists() else {}
            saved = {
                name: (saved | {cell: facts})[name] for name in known if name in {*saved, cell}
            }
            lines = (f" {json.dumps(name)}: {json.dumps(own)}" for name, own in saved.items())
            arguments.to.write_text("{\n" + ",\n".join(lines) + "\n}\n")
