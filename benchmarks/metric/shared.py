"""What the metric-learning benchmarks share: training without stages, and their file of results."""

import json
import time
from pathlib import Path
from typing import Any

from dr4sr.config.load import for_variant, load_config
from dr4sr.data.dataset import Dataset
from dr4sr.models.model import Model
from dr4sr.stages.train import TaskSettings
from dr4sr.training.loop import fit

RESULTS = Path(__file__).parents[1] / "results" / "metric-learning.json"
# Each user's last events are held out, in the order of the file.
LAST_EVENTS = {"split": "leave-one-out", "ties": "file-order", "bound_users": False}


def saved(section: str) -> dict[str, Any]:
    return json.loads(RESULTS.read_text()).get(section, {}) if RESULTS.exists() else {}


def save(section: str, name: str, facts: dict[str, Any]) -> None:
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    results.setdefault(section, {})[name] = facts
    RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    print(section, name, json.dumps(facts), flush=True)


def train(dataset: Dataset, settings: dict[str, Any]) -> tuple[Model, dict[str, Any]]:
    """A model on the original data, with the validation NDCG@20 of each round. No test is read."""
    config, variant = for_variant(load_config("default", settings=settings), "original")
    start, train = time.process_time(), dataset.train
    task = TaskSettings.of(config, variant).build(config.model, dataset)
    schedule = config.training.scaled(len(train), len(train.items))
    history = fit(task, schedule, config.seed, title=config.model.name)
    return task.model, {
        "rounds": [round(one["score"], 5) for one in history.rounds if "score" in one],
        "best_round": history.best_round,
        "cpu_seconds": round(time.process_time() - start, 1),
    }
