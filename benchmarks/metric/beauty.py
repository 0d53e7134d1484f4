"""The user models on Beauty: `python beauty.py RUNS` adds their rows to the accuracy table.

It also sets each against the factorisation, and scores it for users that it is not told.
"""

import sys
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

import numpy as np
from shared import RESULTS, save, saved

import dr4sr
from dr4sr.config.load import load_config
from dr4sr.data.load import load_dataset
from dr4sr.evaluation.metrics import per_user, summarise
from dr4sr.evaluation.ranking import rank_targets
from dr4sr.experiment.build import build
from dr4sr.experiment.intervals import paired_interval
from dr4sr.experiment.plan import Planner
from dr4sr.recommender.loading import load_model
from dr4sr.runs.store import Store
from dr4sr.stages.stage import Workspace

MODELS = ("popularity", "mf", "cml", "transcf", "lrml", "mrmn")
STRANGERS = 5000


@cache
def stage_of(runs: Path, model: str):
    config = load_config(model=model)
    space = Workspace(load_dataset("beauty", config.data), Store(runs / "beauty"))
    build([stage := Planner(space).variant(config, "original")])
    return stage.output()


def scorer_of(runs: Path, model: str, dataset):
    return load_model(stage_of(runs, model), dataset)


if __name__ == "__main__":
    runs, dataset = Path(sys.argv[1]), load_dataset("beauty", load_config().data)
    sample = np.random.default_rng(0).permutation(len(dataset.test.users))[:STRANGERS]
    strangers = replace(dataset.test.take(sample), users=np.full(STRANGERS, -1))
    for model in sys.argv[2:] or MODELS:
        if model in saved("beauty"):
            continue
        cell = {"datasets": "beauty", "models": model, "variants": "original", "preset": "default"}
        dr4sr.reproduce("table3", **cell, out=runs, rows=RESULTS.with_name("accuracy.csv"))
        stage = stage_of(runs, model)
        ranks = stage.ranks("test")
        facts = {split: stage.summary[split] for split in ("validation", "test")}
        for other in MODELS[: min(MODELS.index(model), 2)]:
            pair = ranks, stage_of(runs, other).ranks("test")
            gains = (per_user(one, "ndcg@10")[None] for one in pair)
            facts[f"ndcg@10 over {other}"] = asdict(paired_interval(*gains))
        unknown = rank_targets(scorer_of(runs, model, dataset), strangers, dataset.mask_history)
        facts["sample"] = {"known": summarise(ranks[sample]), "from history": summarise(unknown)}
        facts["rounds"] = [round(one["score"], 5) for one in stage.summary.get("rounds", [])]
        save("beauty", model, facts | {"cpu_seconds": round(stage.cpu_seconds, 1)})
