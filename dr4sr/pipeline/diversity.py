"""The diversity of trained models' lists, plain and re-ranked, and its rows in the results."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from dr4sr.artifacts.store import Artifact
from dr4sr.baselines.registry import is_network
from dr4sr.config.diversity import PLAIN
from dr4sr.config.load import for_variant
from dr4sr.pipeline.context import Context
from dr4sr.pipeline.set_losses import uses_sets
from dr4sr.pipeline.variants import Trained
from dr4sr.recommender.diversifier import Diversifier
from dr4sr.recommender.recommender import Recommender
from dr4sr.recommender.weights import load_scorer
from dr4sr.rerank.features import item_features
from dr4sr.rerank.registry import build_reranker


def check_diversity(context: Context) -> None:
    """Refuse features that the items lack, before any training."""
    config, dataset = context.config, context.dataset
    if config.diversify.asked:
        embeddings = torch.ones(len(dataset.items), 1) if is_network(config.model) else None
        categories = dataset.catalogue.categories
        features = item_features(embeddings, categories, config.rerank.features)
        if "dpp-cover" in config.diversify.methods:
            build_reranker("dpp-cover", features, config.rerank, categories=categories)


def diversifier(context: Context, name: str, trained: Artifact) -> Diversifier:
    config = for_variant(context.config, name)[0]
    plain = Recommender(
        load_scorer(trained, config, context.dataset), context.dataset, config, name
    )
    return Diversifier(plain, context.store, trained)


def diversity_rows(context: Context, trained: Trained, names: Iterable[str]) -> dict[str, Any]:
    """The `diversity` entry of a result, if it was asked for or the loss is DSL or CDSL."""
    rows = {}
    for name in dict.fromkeys(names):
        config = for_variant(context.config, name)[0]
        if config.diversify.asked or (uses_sets(config) and is_network(config.model)):
            rows[name] = _row(context, name, trained[name])
    return {"diversity": rows} if rows else {}


def _row(context: Context, name: str, seeds: dict[int, Artifact]) -> dict[str, Any]:
    """Metrics are means over seeds. Choices are the first seed's, which `recommend` uses."""
    config = for_variant(context.config, name)[0]
    stages, row = {}, {}
    for seed in sorted(seeds, reverse=True):
        judge = diversifier(context, name, seeds[seed])
        methods = (PLAIN, *judge.methods)
        stages[seed] = {method: judge.judged(method) for method in methods}
    first = stages[min(seeds)]
    if config.diversify.budget is not None and methods[1:]:
        row["chosen"] = judge.best({method: first[method] for method in methods[1:]})
    return row | {
        "methods": {
            method: {
                "strength": first[method].summary["settings"]["strength"],
                **_means([one[method] for one in stages.values()]),
            }
            for method in methods
        },
        "judged_by": [judge.accuracy, judge.diversity],
        "settings": {"diversify": asdict(config.diversify), "rerank": asdict(config.rerank)},
        "stages": {
            str(seed): {method: stage.key for method, stage in stages[seed].items()}
            for seed in sorted(seeds)
        },
    }


def _means(stages: Sequence[Artifact]) -> dict[str, dict[str, float]]:
    return {
        split: {
            metric: float(np.mean([stage.summary[split][metric] for stage in stages]))
            for metric in stages[0].summary[split]
        }
        for split in ("validation", "test")
    }
