"""A stored model's re-ranker, from the networks and the choices that its run holds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from torch import Tensor

from dr4sr.artifacts.files import as_json
from dr4sr.config.diversity import PLAIN, DiversifyConfig, RerankConfig, check_strength
from dr4sr.config.load import changed
from dr4sr.config.options import SHORTHANDS
from dr4sr.config.schema import Config
from dr4sr.data.sequences import Sequences
from dr4sr.errors import UserError
from dr4sr.recommender.stored_run import StoredModel
from dr4sr.rerank.base import Reranker
from dr4sr.rerank.features import item_features
from dr4sr.rerank.registry import build_reranker, find_reranker, selected_methods
from dr4sr.rerank.tuning import grid
from dr4sr.runs.store import Artifact, Store


@dataclass(frozen=True)
class Rerankers:
    """The re-rankers that some settings give for one model's items."""

    diversify: DiversifyConfig
    rerank: RerankConfig
    categories: Sequences | None
    embeddings: Tensor | None = None

    @cached_property
    def features(self) -> Tensor:
        return item_features(self.embeddings, self.categories, self.rerank.features)

    @property
    def methods(self) -> list[str]:
        return selected_methods(self.diversify, self.categories is not None)

    @property
    def judged_by(self) -> tuple[str, str]:
        """The metrics of accuracy and of diversity."""
        diversity = "mean_distance" if self.categories is None else "category_coverage"
        return f"ndcg@{self.diversify.k}", f"{diversity}@{self.diversify.k}"

    def network_settings(self, method: str) -> dict[str, Any] | None:
        """What a learned method's network depends on."""
        if method == PLAIN or (learner := find_reranker(method).learner) is None:
            return None
        network = getattr(self.diversify, learner.section)
        return {
            "features": self.rerank.features,
            "candidates": self.rerank.candidates,
            "network": network,
        }

    def tuning_settings(self, method: str) -> dict[str, Any]:
        """What a method's measurements, and the settings that a budget chooses, depend on."""
        shared = {"method": method, "k": self.diversify.k, "users": self.diversify.users}
        if method == PLAIN:
            return shared
        budget, strength = self.diversify.budget, self.rerank.strength
        strength = find_reranker(method).kind.usual_strength if strength is None else strength
        configs = grid(method, replace(self.rerank, strength=strength), tuning=budget is not None)
        return shared | {"grid": configs, "goal": [budget, budget is None and strength]}

    def build(self, method: str, settings: RerankConfig, learned: Artifact | None) -> Reranker:
        if method == PLAIN:
            return build_reranker("dpp", self.features, replace(settings, strength=0.0))
        network, learner = None, find_reranker(method).learner
        if learned and learner:
            network = learner.network(self.features, getattr(self.diversify, learner.section))
            network.load_state_dict(learned.weights())
        return build_reranker(method, self.features, settings, network, self.categories)

    def most_diverse(self, stages: Mapping[str, Artifact]) -> str:
        """The method whose chosen setting is the most diverse on validation."""
        return max(stages, key=lambda name: stages[name].summary["validation"][self.judged_by[1]])


def diversity_config(model: StoredModel, options: Mapping[str, Any]) -> Config:
    """The run's settings with the caller's. Unasked, only a model with a budget diversifies."""
    row = model.record.diversity.get(model.variant, {})
    config = changed(model.config, row.get("settings", {}))
    given = {SHORTHANDS[name]: value for name, value in options.items() if value is not None}
    if not given and "chosen" not in row:
        return replace(config, diversify=DiversifyConfig())
    config = changed(config, given)
    if options.get("strength") is not None:
        check_strength(options, config.diversify)
    return config


def stored_reranker(
    rerankers: Rerankers, store: Store, model: Artifact, validated: Artifact, strength: float | None
) -> tuple[str, Reranker]:
    """A budget takes the choice made for the `validated` model, which a `strength` overrules."""

    def find(name: str, method: str, source: Artifact, settings: dict[str, Any]) -> Artifact:
        for stage in store.search(name):
            same = all(stage.depends.get(key) == value for key, value in as_json(settings).items())
            if same and stage.inputs["model"] == source.key:
                return store.open(stage.key)
        raise UserError(
            f"This run has not prepared {method} with these settings, and loading never trains. "
            f"Give `dr4sr promote {store.run} VARIANT` the same options, or use --diversify off."
        )

    methods, settings = rerankers.methods, rerankers.rerank
    method = methods[0]
    if rerankers.diversify.budget is not None and (strength is None or len(methods) > 1):
        stages = {m: find("diversify", m, validated, rerankers.tuning_settings(m)) for m in methods}
        method = rerankers.most_diverse(stages)
        settings = RerankConfig(**stages[method].summary["settings"])
        settings = settings if strength is None else replace(settings, strength=strength)
    elif len(methods) > 1:
        raise UserError(
            f"Give --diversify one of {', '.join(methods)}, or let --max-accuracy-loss choose."
        )
    network = rerankers.network_settings(method)
    learned = find(method, method, model, network) if network else None
    return method, rerankers.build(method, settings, learned)
