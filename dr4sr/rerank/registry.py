"""Re-rankers by name. A new one is its class and an entry in `RERANKERS`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from dr4sr.config.diversity import PLAIN, DiversifyConfig, RerankConfig
from dr4sr.config.schedule import Schedule
from dr4sr.data.sequences import Sequences
from dr4sr.errors import UserError, unknown
from dr4sr.rerank import deep_kernel, dppnet
from dr4sr.rerank.base import Reranker
from dr4sr.rerank.cover import CoverDpp
from dr4sr.rerank.dpp import Dpp, RbfDpp
from dr4sr.rerank.mmr import MaxMmr, Mmr
from dr4sr.training.loop import fit


@dataclass(frozen=True)
class Learner:
    """How a re-ranker's network is made, from its `section` of the `diversify` settings."""

    section: str
    schedule: Schedule
    # From the items' features and the section.
    network: Callable[[Tensor, Any], nn.Module]
    # From the features, candidates, their scores, the engaged items and the section.
    task: Callable[[Tensor, Tensor, Tensor, Any, Any], Any]
    needs_engaged: bool = False


@dataclass(frozen=True)
class RerankerSpec:
    kind: Any
    learner: Learner | None = None
    needs_categories: bool = False
    # A budget with no method named chooses among these.
    default: bool = False
    # Whether a budget also searches the kernel's alpha and sigma.
    tunes_kernel: bool = False


_DEEP = Learner(
    "deep",
    deep_kernel.SCHEDULE,
    lambda features, config: deep_kernel.DeepKernel(features.shape[1], config),
    deep_kernel.DeepKernelTask,
    needs_engaged=True,
)
_DPPNET = Learner(
    "dppnet",
    dppnet.SCHEDULE,
    lambda _, config: dppnet.DppNet(config),
    lambda features, items, scores, _, config: dppnet.DppNetTask(
        features, items.where(scores.isfinite(), -1), config
    ),
)
RERANKERS = {
    "mmr": RerankerSpec(Mmr),
    "mmr-max": RerankerSpec(MaxMmr),
    "dpp": RerankerSpec(Dpp, default=True),
    "dpp-cover": RerankerSpec(CoverDpp, needs_categories=True, default=True),
    "dpp-rbf": RerankerSpec(RbfDpp, tunes_kernel=True),
    "dpp-deep": RerankerSpec(deep_kernel.DeepDpp, _DEEP),
    "dppnet": RerankerSpec(dppnet.DppNetReranker, _DPPNET),
}


def find_reranker(method: str) -> RerankerSpec:
    if method not in RERANKERS:
        raise unknown("diversity method", method, RERANKERS)
    return RERANKERS[method]


def selected_methods(config: DiversifyConfig, has_categories: bool) -> list[str]:
    """The methods that the settings name, or imply and the items allow."""
    for method in set(config.methods) - {"all", PLAIN, "off"}:
        find_reranker(method)

    def implied(spec: RerankerSpec) -> bool:
        wanted = "all" in config.methods if config.methods else spec.default
        return wanted and (has_categories or not spec.needs_categories)

    methods = [name for name, spec in RERANKERS.items() if name in config.methods or implied(spec)]
    return methods if config.asked else []


def build_reranker(
    method: str,
    features: Tensor,
    config: RerankConfig,
    network: nn.Module | None = None,
    categories: Sequences | None = None,
) -> Reranker:
    """A re-ranker over `item_features`. A learned one needs its trained network."""
    spec = find_reranker(method)
    if spec.needs_categories:
        if categories is None:
            raise UserError(f"These items have no categories, which `{method}` needs. Use `dpp`.")
        return spec.kind(features, config, categories=categories)
    if spec.learner is None:
        return spec.kind(features, config)
    blank = spec.learner.network(features, getattr(DiversifyConfig(), spec.learner.section))
    if not isinstance(network, type(blank)):
        raise UserError(f"The method {method!r} needs a trained {type(blank).__name__}.")
    return spec.kind(features, config, network=network)


def learn(
    method: str,
    features: Tensor,
    candidates: Tensor,
    scores: Tensor,
    engaged: Sequences | None,
    config: DiversifyConfig = DiversifyConfig(),
    seed: int = 0,
    checkpoint: Path | None = None,
    device: torch.device = torch.device("cpu"),
) -> nn.Module:
    """Train a method's network. `engaged` has the items that each row's user went on to choose."""
    if (learner := find_reranker(method).learner) is None:
        raise unknown("learned method", method, [n for n, s in RERANKERS.items() if s.learner])
    if learner.needs_engaged and (engaged is None or len(engaged) != len(scores)):
        raise UserError(f"`{method}` needs `engaged`: a list of items for each row of scores.")
    torch.manual_seed(seed)
    task = learner.task(features, candidates, scores, engaged, getattr(config, learner.section))
    with torch.enable_grad():
        fit(task, learner.schedule, seed, device, checkpoint, f"Training {method}")
    return task.network
