"""The stages that diversify one trained model's lists: learning a re-ranker, and judging one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from dr4sr.artifacts.files import read_tensors, write_tensors
from dr4sr.artifacts.store import CHECKPOINT, Artifact, Stage, Store
from dr4sr.baselines.blend import Blend
from dr4sr.config.diversity import PLAIN, RerankConfig
from dr4sr.data.fingerprints import digest
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.evaluation.diversity import discounted_hits, list_metrics
from dr4sr.evaluation.scorer import Scorer
from dr4sr.models.model import Model
from dr4sr.progress import progress
from dr4sr.recommender.weights import WEIGHTS
from dr4sr.rerank.base import Reranker
from dr4sr.rerank.features import item_features
from dr4sr.rerank.learning import SCHEDULES, blank_network, learn
from dr4sr.rerank.registry import build_reranker
from dr4sr.rerank.tuning import Trial, grid, most_diverse, search

if TYPE_CHECKING:
    from dr4sr.recommender.recommender import Recommender

# A sweep measures diversity on this many users, as it is far less noisy than accuracy.
_DIVERSITY_USERS = 2000
# The learned re-rankers see at most this many users, each without this many last training items.
_LEARNING_USERS, _HIDDEN = 10_000, 3


def item_embeddings(scorer: Scorer) -> Tensor | None:
    """None for a baseline that has none."""
    network = scorer.network if isinstance(scorer, Blend) else scorer
    return network.table().vectors.detach() if isinstance(network, Model) else None


class Diversifier:
    """For the undiversified recommender `plain`, whose scorer the stage `trained` made."""

    def __init__(self, plain: Recommender, store: Store, trained: Artifact) -> None:
        self.plain, self.store, self.trained = plain, store, trained
        self.config, self.rerank = plain.config.diversify, plain.config.rerank
        self.categories = plain.dataset.catalogue.categories
        self.embeddings = item_embeddings(plain.scorer)
        self.methods = self.config.reranked(self.categories is not None)
        self.accuracy = f"ndcg@{self.config.k}"
        spread = "mean_distance" if self.categories is None else "category_coverage"
        self.diversity = f"{spread}@{self.config.k}"
        self._splits: dict[str, tuple[Tensor, Tensor, Tensor]] = {}

    @cached_property
    def features(self) -> Tensor:
        return item_features(self.embeddings, self.categories, self.rerank.features)

    def reranker(self, method: str, settings: RerankConfig) -> Reranker:
        if method == PLAIN:
            return build_reranker("dpp", self.features, replace(settings, strength=0.0))
        network = None
        if method in SCHEDULES:
            network = blank_network(method, self.features, self.config)
            network.load_state_dict(read_tensors(self._learned(method).path / WEIGHTS))
        return build_reranker(method, self.features, settings, network, self.categories)

    def judged(self, method: str) -> Artifact:
        """A method's `curve` on validation, its `settings`, and their metrics on both splits."""
        budget, given = self.config.budget, self.reranker(method, self.rerank)
        settings = replace(given.config, strength=given.strength)
        configs = grid(method, settings, tuning=budget is not None)

        def build(folder: Path) -> dict[str, Any]:
            reranker = replace(given, config=settings)
            trials = [] if method == PLAIN else self._sweep(method, reranker, configs)
            if trials and budget is not None:
                best = most_diverse(trials, budget, self.accuracy, self.diversity)
                reranker = replace(reranker, config=best.config)
            shape = replace(reranker.config, strength=0.0)
            curve = {
                one.config.strength or 0.0: one.metrics
                for one in trials
                if not one.config.strength or replace(one.config, strength=0.0) == shape
            }
            return {
                "settings": asdict(reranker.config),
                "curve": [{"strength": s, **curve[s]} for s in sorted(curve)],
                **{split: self._metrics(reranker, split) for split in ("validation", "test")},
            }

        depends = self._inputs | {"method": method, "k": self.config.k, "users": self.config.users}
        if method != PLAIN:
            depends |= {"grid": configs, "goal": [budget, budget is None and given.strength]}
        if method in SCHEDULES:
            depends["network"] = self._learned(method).key
        return self.store.get(Stage("diversify", 1, depends), build)

    def best(self, stages: Mapping[str, Artifact]) -> str:
        """The method whose chosen setting is the most diverse on validation."""
        return max(stages, key=lambda method: stages[method].summary["validation"][self.diversity])

    def tuned(self) -> tuple[str, RerankConfig]:
        stages = {method: self.judged(method) for method in self.methods}
        method = self.best(stages)
        return method, RerankConfig(**stages[method].summary["settings"])

    @cached_property
    def _inputs(self) -> dict[str, Any]:
        return {"model": self.trained.key, "categories": digest(self.categories)}

    def _learned(self, method: str) -> Artifact:
        """From training data alone: what the model lists before each user's last few items."""

        def build(folder: Path) -> dict[str, Any]:
            train = self.plain.dataset.train
            users = _sample(np.flatnonzero(train.lengths >= 2), _LEARNING_USERS)
            whole = train.take(users)
            last = whole.remaining < np.minimum(whole.lengths // 2, _HIDDEN)[whole.owners]
            lists = self._candidates(whole.keep(~last), users, self.rerank.candidates)
            examples = self.features, *lists, whole.keep(last)
            network = learn(method, *examples, self.config, checkpoint=folder / CHECKPOINT)
            write_tensors(folder / WEIGHTS, network.state_dict())
            return {}

        depends = self._inputs | {
            "features": self.rerank.features,
            "candidates": self.rerank.candidates,
            "network": self.config.dppnet if method == "dppnet" else self.config.deep,
            "training": SCHEDULES[method],
        }
        return self.store.get(Stage(method, 1, depends), build)

    def _candidates(self, histories: Sequences, users: Ints, count: int) -> tuple[Tensor, Tensor]:
        lists = self.plain.lists(histories, users, count)
        return torch.from_numpy(lists.items), torch.from_numpy(lists.scores)

    def _split(self, name: str) -> tuple[Tensor, Tensor, Tensor]:
        """Candidates, their scores and the targets, for users in random order."""
        if name not in self._splits:
            split = getattr(self.plain.dataset, name)
            rows = _sample(np.arange(len(split.targets)), self.config.users)
            count = max(self.rerank.candidates, self.config.k)
            lists = self._candidates(split.histories.take(rows), split.users[rows], count)
            self._splits[name] = (*lists, torch.from_numpy(split.targets[rows]))
        return self._splits[name]

    def _measure(self, lists: Tensor, targets: Tensor) -> dict[str, float]:
        # Distances are by the model's embeddings, whatever the re-ranker goes by.
        vectors = self.features if self.embeddings is None else self.embeddings
        return list_metrics(lists, targets, vectors, self.categories)

    def _metrics(self, reranker: Reranker, split: str) -> dict[str, float]:
        candidates, scores, targets = self._split(split)
        return self._measure(reranker(candidates, scores, self.config.k).items, targets)

    def _sweep(self, method: str, reranker: Reranker, configs: list[RerankConfig]) -> list[Trial]:
        candidates, scores, targets = self._split("validation")
        everyone = len(targets)
        # A user whose target is no candidate adds nothing to accuracy, at any setting.
        needed = (candidates == targets[:, None]).any(1)
        needed[:_DIVERSITY_USERS] = True
        candidates, scores, targets = candidates[needed], scores[needed], targets[needed]
        with progress(f"Trying {method}", len(configs)) as report:

            def measure(config: RerankConfig) -> dict[str, float]:
                if config in configs:
                    report(configs.index(config))
                lists = replace(reranker, config=config)(candidates, scores, self.config.k).items
                sample = self._measure(lists[:_DIVERSITY_USERS], targets[:_DIVERSITY_USERS])
                return {
                    self.accuracy: float(discounted_hits(lists, targets).sum()) / everyone,
                    self.diversity: sample[self.diversity],
                }

            budget = self.config.budget
            reach = reranker.strength if budget is None else 0
            return search(configs, measure, self.accuracy, self.diversity, budget, reach)


def _sample(rows: Ints, most: int) -> Ints:
    return np.random.default_rng(0).permutation(rows)[:most]
