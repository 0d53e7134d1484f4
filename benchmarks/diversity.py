"""What diversity costs on Beauty and Toys, into results/diversity.json.

    OMP_NUM_THREADS=1 python benchmarks/diversity.py [PART ...] [--runs FOLDER]

The parts are `lists`, `trials`, `losses`, `simulation` and `timing`, and by default all run. Each
replaces its own entry. Models and sweeps are stages in FOLDER, so only `timing` ever works twice.
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from diversity_map import Problem, dppnet_sampling, map_growth, map_speedup
from diversity_models import DATASETS, SETTINGS, SOFTMAX, Context, built, context_of

from dr4sr.config.diversity import PLAIN
from dr4sr.recommender.loading import load_model
from dr4sr.recommender.recommender import Recommender
from dr4sr.rerank.dppnet import DppNetReranker
from dr4sr.stages.diversify import plan_diversify
from dr4sr.stages.reranker import plan_network
from dr4sr.stages.simulate import plan_simulate

RESULTS = Path(__file__).parent / "results" / "diversity.json"
BUDGET = "2%"
# The methods that are tried with each source of item features.
METHODS = {
    "both": ("mmr", "mmr-max", "dpp", "dpp-cover", "dpp-rbf", "dpp-deep", "dppnet"),
    "embeddings": ("mmr", "mmr-max", "dpp"),
}
LOSSES = {
    "binary": "loss.name=binary",
    "dsl": "loss.name=dsl dsl.targets=1 dsl.negatives=8",
    "cdsl": "loss.name=cdsl dsl.targets=1 dsl.negatives=8",
    "no kernel": "loss.name=dsl dsl.targets=1 dsl.negatives=8 dsl.shrinkage=1",
    SOFTMAX: f"loss.name={SOFTMAX}",
}
# The binary loss learns slowly, and a model that is stopped early has more varied lists.
UNTIL_STOPPED = "training.max_rounds=40"
# These two are close on Toys, so each is the mean of three seeds there.
SEEDS = {("toys", "binary"): 3, ("toys", "dsl"): 3}
# The search that chose the set losses' settings, on the short schedule.
TRIALS = (
    "loss.name=binary",
    "loss.name=dsl dsl.targets=3 dsl.negatives=3",
    "loss.name=dsl dsl.targets=3 dsl.negatives=3 dsl.kernel.use_categories=false",
    "loss.name=dsl dsl.targets=2 dsl.negatives=12",
    "loss.name=dsl dsl.targets=1 dsl.negatives=3",
    "loss.name=dsl dsl.targets=1 dsl.negatives=3 dsl.shrinkage=1",
    "loss.name=cdsl dsl.targets=1 dsl.negatives=3",
    "loss.name=binary+dsl dsl.targets=1 dsl.negatives=3",
    "loss.name=dsl dsl.targets=1 dsl.negatives=8",
)
SIMULATED_SEEDS = 3
SPLITS = ("validation", "test")
Facts = dict[str, Any]


def judged(context: Context, method: str, features: str = "both") -> Facts:
    own = context.using({"diversify.max_accuracy_loss": BUDGET, "rerank.features": features})
    return built(plan_diversify(own.model(), own.rerankers(), method, None)).output().summary


def lists(context: Context) -> Facts:
    """Each method at the strength that the budget chose on validation."""
    facts: Facts = {}
    for features, methods in METHODS.items():
        accuracy, diversity = context.rerankers().judged_by
        plain = facts[PLAIN] = judged(context, PLAIN, features)
        facts[features] = {}
        for method in methods:
            row = facts[features][method] = judged(context, method, features)
            for split in SPLITS:
                ours, before = row[split], plain[split]
                ours["coverage_gain"] = ours[diversity] / before[diversity] - 1
                ours["ndcg_loss"] = 1 - ours[accuracy] / before[accuracy]
    return facts


def trained_with(context: Context, settings: str, splits: tuple[str, ...]) -> Facts:
    own = context.using(dict(change.split("=") for change in settings.split()))
    metrics, trained = judged(own, PLAIN), own.model().output().summary
    return {split: metrics[split] for split in splits} | {
        "best_step": trained["rounds"][trained["best_round"]]["step"],
        "last_step": trained["rounds"][-1]["step"],
    }


def trials(context: Context) -> Facts:
    return {one: trained_with(context, one, ("validation",)) for one in TRIALS}


def losses(context: Context) -> Facts:
    facts = {}
    for name, settings in LOSSES.items():
        runs = [
            trained_with(context.using({"seed": seed}), f"{settings} {UNTIL_STOPPED}", SPLITS)
            for seed in range(SEEDS.get((context.space.dataset.name, name), 1))
        ]
        facts[name] = {
            split: {metric: fmean(run[split][metric] for run in runs) for metric in runs[0][split]}
            for split in SPLITS
        } | {
            "test_f_by_seed": [run["test"]["f@10"] for run in runs],
            **{key: [run[key] for run in runs] for key in ("best_step", "last_step")},
        }
    return facts


def simulation(context: Context) -> Facts:
    config = replace(context.config, seeds=SIMULATED_SEEDS)
    return built(plan_simulate(context.model(), config)).output().summary


def timing(context: Context) -> Facts:
    """With the model's 64-wide embeddings, and the first test users' best candidates."""
    own, dataset = context.using({"rerank.features": "embeddings"}), context.space.dataset
    model, test = load_model(own.model().output(), dataset), dataset.test
    rerankers = replace(own.rerankers(), embeddings=model.item_vectors())
    plain = Recommender(model, dataset, own.config, "original")

    def problem(users: int, candidates: int) -> Problem:
        best = plain.lists(test.histories.take(slice(users)), test.users[:users], candidates)
        return Problem(
            rerankers.features, torch.from_numpy(best.items), torch.from_numpy(best.scores)
        )

    network = built(plan_network(own.model(), own.rerankers(), "dppnet", None)).output()
    usual, learned = problem(10_000, 500), rerankers.build("dppnet", rerankers.rerank, network)
    assert isinstance(learned, DppNetReranker)
    return {
        "speed": map_speedup(usual),
        "speed_by_strength": [map_speedup(usual, 1000, strength=s) for s in (0.1, 0.3, 0.5, 1.0)],
        "growth": map_growth(problem(1000, 2000)),
        "sampling": dppnet_sampling(usual, learned.network),
    }


def _chosen(rows: Facts, family: str, metric: str) -> Facts:
    """The test figures of the family's member that is best on validation."""
    members = [row for name, row in rows.items() if family in name]
    return max(members, key=lambda row: row["validation"][metric])["test"]


def _coverage_gain(features: str, family: str) -> Callable[[Facts], float]:
    return lambda facts: _chosen(facts[features], family, "coverage_gain")["coverage_gain"]


def _f_gain(family: str) -> Callable[[Facts], float]:
    return lambda facts: (
        _chosen(facts, family, "f@10")["f@10"] / facts["binary"]["test"]["f@10"] - 1
    )


PARTS = {
    "lists": (lists, DATASETS),
    "trials": (trials, ("toys",)),
    "losses": (losses, DATASETS),
    "simulation": (simulation, DATASETS),
    "timing": (timing, DATASETS),
}
# Each is the lower of the two datasets' figures, from one part.
HEADLINES: dict[str, tuple[str, Callable[[Facts], float]]] = {
    "map_speedup": ("timing", lambda facts: facts["speed"]["map_speedup"]),
    "dpp_coverage_gain": ("lists", _coverage_gain("both", "dpp")),
    "mmr_coverage_gain": ("lists", _coverage_gain("both", "mmr")),
    "dpp_coverage_gain_by_embeddings": ("lists", _coverage_gain("embeddings", "dpp")),
    "mmr_coverage_gain_by_embeddings": ("lists", _coverage_gain("embeddings", "mmr")),
    "dsl_f_gain": ("losses", _f_gain("dsl")),
    "no_kernel_f_gain": ("losses", _f_gain("no kernel")),
    "softmax_f_gain": ("losses", _f_gain(SOFTMAX)),
}


def record(part: str, facts: Facts) -> None:
    stored = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    parts = {name: stored[name] for name in PARTS if name in stored} | {part: facts}
    headlines = {
        key: min(map(figure, parts[source].values()))
        for key, (source, figure) in HEADLINES.items()
        if source in parts
    }
    RESULTS.parent.mkdir(exist_ok=True)
    text = json.dumps(headlines | {"settings": SETTINGS} | parts)
    rounded = json.loads(text, parse_float=lambda number: float(f"{float(number):.5g}"))
    RESULTS.write_text(json.dumps(rounded, indent=1) + "\n")
    print(json.dumps(headlines, indent=1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", default=list(PARTS))
    parser.add_argument("--runs", type=Path, default=Path("runs/diversity"))
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"Unknown part {min(unknown)}. Choose from: {', '.join(PARTS)}.")
    for part in arguments.parts:
        measure, names = PARTS[part]
        record(part, {name: measure(context_of(arguments.runs, name)) for name in names})
