"""Re-rankers by name."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from dr4sr.config.diversity import RerankConfig
from dr4sr.errors import UserError, unknown
from dr4sr.rerank.base import Ranked, Reranker
from dr4sr.rerank.deep_kernel import DeepDpp, DeepKernel
from dr4sr.rerank.dpp import Dpp, RbfDpp
from dr4sr.rerank.dppnet import DppNet, DppNetReranker
from dr4sr.rerank.features import item_features
from dr4sr.rerank.mmr import MaxMmr, Mmr

FIXED: dict[str, type[Reranker]] = {"mmr": Mmr, "mmr-max": MaxMmr, "dpp": Dpp, "dpp-rbf": RbfDpp}
# The network that each learned method needs.
LEARNED: dict[str, type[nn.Module]] = {"dpp-deep": DeepKernel, "dppnet": DppNet}
METHODS = (*FIXED, *LEARNED)


def build_reranker(
    method: str, features: Tensor, config: RerankConfig, network: nn.Module | None = None
) -> Reranker:
    """A re-ranker over `item_features`. A method in `LEARNED` needs its trained network."""
    if method not in METHODS:
        raise unknown("diversity method", method, METHODS)
    if method in FIXED:
        return FIXED[method](features, config)
    if method == "dpp-deep" and isinstance(network, DeepKernel):
        return DeepDpp(features, config, network=network)
    if method == "dppnet" and isinstance(network, DppNet):
        return DppNetReranker(features, config, network=network)
    raise UserError(f"The method {method!r} needs a trained {LEARNED[method].__name__}.")


def diversify(
    scores: ArrayLike | Tensor,
    embeddings: ArrayLike | Tensor,
    k: int,
    method: str = "dpp",
    config: RerankConfig = RerankConfig(),  # noqa: B008 (frozen)
    network: nn.Module | None = None,
) -> Ranked:
    """Diverse lists from anyone's scores, [users, items] or [items], and embeddings [items, d].

    Give -inf to an item that must not be listed.
    """
    table, features = _tensor(scores), item_features(_tensor(embeddings), source=config.features)
    if table.ndim not in (1, 2) or table.shape[-1] != len(features):
        raise UserError(
            f"There are embeddings of {len(features):,} items, so the scores must have the shape "
            f"[{len(features)}] or [users, {len(features)}], not {list(table.shape)}."
        )
    reranker = build_reranker(method, features, config, network)
    best, candidates = torch.atleast_2d(table).topk(min(max(k, config.candidates), len(features)))
    ranked = reranker(candidates, best, k)
    return ranked if table.ndim == 2 else Ranked(ranked.items[0], ranked.scores[0])


def _tensor(values: ArrayLike | Tensor) -> Tensor:
    # Through NumPy, Python's floats keep their precision.
    return values if isinstance(values, Tensor) else torch.from_numpy(np.array(values))
