"""The stage that measures one re-ranker on one model's lists and, with a budget, tunes it."""

from dataclasses import asdict, replace

import numpy as np
import torch
from torch import Tensor

from dr4sr.config.diversity import PLAIN, RerankConfig
from dr4sr.data.fingerprints import digest
from dr4sr.evaluation.diversity import discounted_hits, list_metrics
from dr4sr.progress import progress
from dr4sr.recommender.reranking import Rerankers
from dr4sr.rerank.base import Reranker
from dr4sr.rerank.tuning import Trial, most_diverse, search
from dr4sr.stages.reranker import Candidates, plan_network
from dr4sr.stages.stage import Job, Stage, Summary

# A sweep measures diversity on this many users, as it is far less noisy than accuracy.
_DIVERSITY_USERS = 2000


def plan_diversify(model: Stage, rerankers: Rerankers, method: str, code: str | None) -> Stage:
    settings, space = {"rerankers": rerankers, "method": method, "code": code}, model.workspace
    identity = dict.fromkeys(settings) | rerankers.tuning_settings(method)
    identity |= {"split": space.digests.split, "categories": digest(rerankers.categories)}
    network = plan_network(model, rerankers, method, code)
    inputs = {"model": model} | ({"network": network} if network else {})
    title = f"Measure {method} lists of {model.title}"
    return Stage("diversify", title, space, _measure, settings, inputs, identity)


def _measure(job: Job, rerankers: Rerankers, method: str, code: str | None) -> Summary:
    """A method's `curve` on validation, its `settings`, and their metrics on both splits."""
    candidates = Candidates(job, rerankers, code)
    dataset = candidates.dataset
    rerankers, config, splits = candidates.rerankers, rerankers.diversify, {}
    for name, split in (("validation", dataset.validation), ("test", dataset.test)):
        split = split.take(np.random.default_rng(0).permutation(len(split.targets))[: config.users])
        lists = candidates(
            split.within(len(dataset.items)).histories,
            split.users,
            max(rerankers.rerank.candidates, config.k),
        )
        splits[name] = (*lists, torch.from_numpy(split.targets))
    reranker = rerankers.build(method, rerankers.rerank, job.inputs.get("network"))
    settings = replace(reranker.config, strength=reranker.strength)
    trials = [] if method == PLAIN else _sweep(rerankers, method, reranker, *splits["validation"])
    if trials and config.budget is not None:
        settings = most_diverse(trials, config.budget, *rerankers.judged_by).config
    curve = {
        trial.config.strength or 0.0: trial.metrics
        for trial in trials
        if not trial.config.strength
        or replace(trial.config, strength=settings.strength) == settings
    }
    reranker = replace(reranker, config=settings)
    return {
        "settings": asdict(settings),
        "curve": [{"strength": strength, **curve[strength]} for strength in sorted(curve)],
    } | {
        name: _metrics(rerankers, reranker(items, scores, config.k).items, targets)
        for name, (items, scores, targets) in splits.items()
    }


def _metrics(rerankers: Rerankers, lists: Tensor, targets: Tensor) -> dict[str, float]:
    # Distances are by the model's embeddings, whatever the re-ranker goes by.
    vectors = rerankers.features if rerankers.embeddings is None else rerankers.embeddings
    return list_metrics(lists, targets, vectors, rerankers.categories)


def _sweep(
    rerankers: Rerankers,
    method: str,
    reranker: Reranker,
    items: Tensor,
    scores: Tensor,
    targets: Tensor,
) -> list[Trial]:
    configs, (accuracy, diversity) = rerankers.tuning_settings(method)["grid"], rerankers.judged_by
    # A user whose target is no candidate adds nothing to accuracy, at any setting.
    needed, everyone = (items == targets[:, None]).any(1), len(targets)
    needed[:_DIVERSITY_USERS] = True
    items, scores, targets = items[needed], scores[needed], targets[needed]
    with progress(f"Trying {method}", len(configs)) as report:

        def measure(config: RerankConfig) -> dict[str, float]:
            if config in configs:
                report(configs.index(config))
            lists = replace(reranker, config=config)(items, scores, rerankers.diversify.k).items
            sample = _metrics(rerankers, lists[:_DIVERSITY_USERS], targets[:_DIVERSITY_USERS])
            hits = float(discounted_hits(lists, targets).sum())
            return {accuracy: hits / everyone, diversity: sample[diversity]}

        budget = rerankers.diversify.budget
        reach = reranker.strength if budget is None else 0
        return search(configs, measure, accuracy, diversity, budget, reach)
