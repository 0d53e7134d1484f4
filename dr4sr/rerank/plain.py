"""Re-ranking as plain functions over anyone's scores and embeddings."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from dr4sr.config.diversity import RerankConfig
from dr4sr.config.typed import convert
from dr4sr.data.sequences import Sequences
from dr4sr.errors import UserError
from dr4sr.rerank.base import Ranked
from dr4sr.rerank.features import item_features
from dr4sr.rerank.registry import build_reranker, learn

Table = ArrayLike | Tensor
# For each item, one label or several.
Labels = Iterable[Hashable | Iterable[Hashable]]


def diversify(
    scores: Table,
    embeddings: Table | None,
    k: int = 10,
    method: str = "dpp",
    categories: Labels | None = None,
    network: nn.Module | None = None,
    **settings: Any,
) -> Ranked:
    """Diverse lists from scores, [users, items] or [items], and embeddings [items, d].

    Give -inf to an item that must not be listed. `settings` are those of the section `rerank`,
    such as `strength`. `dpp-deep` and `dppnet` need the `network` from `learn_reranker`.
    """
    table, labels = _tensor(scores), _encode_labels(categories)
    config, features, candidates, best = _prepare(table, embeddings, labels, k, settings)
    ranked = build_reranker(method, features, config, network, labels)(candidates, best, k)
    return ranked if table.ndim == 2 else Ranked(ranked.items[0], ranked.scores[0])


def learn_reranker(
    scores: Table,
    embeddings: Table | None,
    method: str,
    engaged: Sequence[Sequence[int]] | None = None,
    categories: Labels | None = None,
    seed: int = 0,
    **settings: Any,
) -> nn.Module:
    """Train a learned method's network. `engaged` has the items that each row's user then chose."""
    labels = _encode_labels(categories)
    _, features, candidates, best = _prepare(_tensor(scores), embeddings, labels, 1, settings)
    chosen = None if engaged is None else Sequences.from_lists(engaged)
    examples = features.cpu(), candidates.cpu(), best.cpu(), chosen
    return learn(method, *examples, seed=seed, device=features.device)


def _prepare(
    scores: Tensor,
    embeddings: Table | None,
    categories: Sequences | None,
    k: int,
    settings: Mapping[str, Any],
) -> tuple[RerankConfig, Tensor, Tensor, Tensor]:
    config: RerankConfig = convert(settings, RerankConfig, "")
    vectors = None if embeddings is None else _tensor(embeddings)
    features = item_features(vectors, categories, config.features)
    count = len(features)
    if scores.ndim not in (1, 2) or scores.shape[-1] != count:
        raise UserError(
            f"There are features of {count:,} items, so the scores must have the shape "
            f"[{count}] or [users, {count}], not {list(scores.shape)}."
        )
    best, candidates = torch.atleast_2d(scores).topk(min(max(k, config.candidates), count))
    return config, features, candidates, best


def _encode_labels(categories: Labels | None) -> Sequences | None:
    if categories is None:
        return None
    codes: dict[Hashable, int] = {}
    rows = [
        labels if isinstance(labels, Iterable) and not isinstance(labels, str) else [labels]
        for labels in (categories.tolist() if isinstance(categories, Tensor) else categories)
    ]
    return Sequences.from_lists(
        [sorted({codes.setdefault(label, len(codes)) for label in row}) for row in rows]
    )


def _tensor(values: Table) -> Tensor:
    # Through NumPy, Python's floats keep their precision.
    return values if isinstance(values, Tensor) else torch.from_numpy(np.array(values))
