"""The stage that mixes a trained network's scores with the rules, and its row in the results."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dr4sr.artifacts.files import write_tensors
from dr4sr.artifacts.store import Artifact, Stage
from dr4sr.baselines.blend import Blend
from dr4sr.baselines.registry import baseline_identity, is_network
from dr4sr.baselines.rules import Rules
from dr4sr.config.load import for_variant
from dr4sr.config.schema import Config, ModelConfig
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.errors import UserError
from dr4sr.evaluation.metrics import summarise
from dr4sr.evaluation.ranking import rank_targets
from dr4sr.evaluation.scorer import Scorer, rows_per_block
from dr4sr.pipeline.comparison import mean_metrics
from dr4sr.pipeline.context import Context
from dr4sr.pipeline.target import score_splits
from dr4sr.pipeline.variants import Trained
from dr4sr.progress import say
from dr4sr.recommender.weights import WEIGHTS, load_model

# What the strongest rule typically adds, in standard deviations of the network's scores.
WEIGHTS_TRIED = (0, 0.5, 1, 2, 3, 4, 6, 8, 12, 16)


def check_blend(config: Config) -> None:
    if config.run.blend != "off" and not is_network(config.model):
        raise UserError(f"--blend mixes rules into a network, and {config.model.name} is none.")


def blend_rows(context: Context, trained: Trained, names: Iterable[str]) -> dict[str, Any]:
    """The `blends` entry of a result, if one was asked for. It stands apart from the variants."""
    if context.config.run.blend == "off":
        return {}
    rows = {}
    for name in dict.fromkeys(names):
        own = context.using(for_variant(context.config, name)[0])
        stages = {seed: blend_stage(own, network) for seed, network in trained[name].items()}
        rows[name] = mean_metrics(stages) | {
            "weights": {str(seed): stage.summary["weight"] for seed, stage in stages.items()},
            "stages": {str(seed): stage.key for seed, stage in stages.items()},
        }
    return {"blends": rows}


def blend_stage(context: Context, trained: Artifact) -> Artifact:
    dataset = context.dataset

    @torch.no_grad()
    def build(folder: Path) -> dict[str, Any]:
        model = load_model(trained.path, context.config.model, dataset).to(context.device)
        network, rules = _Remembering(model), Rules(len(dataset.items))
        rules.fit(dataset.train)
        sample = dataset.validation.histories.take(slice(rows_per_block(network.item_count)))
        spread = float(network.score(network.encode(sample)).std(1).mean())
        unit = spread / float(rules.score(rules.encode(sample)).amax(1).sqrt().mean())
        scores = []
        for weight in WEIGHTS_TRIED:
            blend = Blend(network, rules, weight * unit)
            ranks = rank_targets(blend, dataset.validation, dataset.mask_history)
            scores.append(summarise(ranks)["ndcg@20"])
        weight = WEIGHTS_TRIED[np.argmax(scores)]
        write_tensors(folder / WEIGHTS, rules.state() | {"weight": torch.tensor(weight * unit)})
        say(f"Blended with rules at a weight of {weight:g}: validation NDCG@20 {max(scores):.4f}.")
        metrics = score_splits(Blend(network, rules, weight * unit), dataset, folder)
        tried = list(zip(WEIGHTS_TRIED, scores, strict=True))
        return metrics | {"blend": "rules", "weight": weight, "tried": tried}

    depends = {"network": trained.key, "rules": baseline_identity(ModelConfig("rules"))}
    return context.store.get(Stage("blend", 1, depends), build)


class _Remembering:
    """Encodes each chunk of histories once, however many weights are tried."""

    def __init__(self, network: Scorer) -> None:
        self.item_count, self.score, self._network = network.item_count, network.score, network
        self._queries: dict[tuple[str, bytes], Tensor] = {}

    def encode(self, histories: Sequences, users: Ints | None = None) -> Tensor:
        key = histories.fingerprint(), b"" if users is None else users.tobytes()
        if key not in self._queries:
            self._queries[key] = self._network.encode(histories, users)
        return self._queries[key]
