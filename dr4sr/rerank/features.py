"""Unit item features, whose cosines are the similarities that re-rankers use."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from dr4sr.data.sequences import Sequences
from dr4sr.errors import UserError, unknown

SOURCES = ("auto", "embeddings", "categories", "both")


def item_features(
    embeddings: Tensor | None = None, categories: Sequences | None = None, source: str = "auto"
) -> Tensor:
    """One unit row per item. With both sources, a cosine is the mean of theirs."""
    if source not in SOURCES:
        raise unknown("source of item features", source, SOURCES)
    if source in ("categories", "both") and categories is None:
        raise UserError("These items have no categories. Give some, or diversify by embeddings.")
    parts = []
    if embeddings is not None and source != "categories":
        if embeddings.ndim != 2 or not embeddings.isfinite().all():
            raise UserError("Embeddings must be a table of finite numbers, with a row per item.")
        parts.append(normalize(embeddings.detach().float()))
    elif source in ("embeddings", "both") or categories is None:
        raise UserError("These items have no embeddings. Give some, or diversify by categories.")
    if categories is not None and source != "embeddings":
        if parts and len(parts[0]) != len(categories):
            raise UserError(
                f"There are embeddings of {len(parts[0]):,} items "
                f"but categories of {len(categories):,}."
            )
        parts.append(category_features(categories).to(parts[0].device if parts else "cpu"))
    return normalize(torch.cat(parts, 1))


def category_features(categories: Sequences, width: int = 128) -> Tensor:
    """Unit rows whose cosines are those of the items' sets of categories.

    They are exact for up to `width` categories. More are each given a fixed random direction,
    which errs by about 1/√width. Items without a category share one of their own.
    """
    distinct, labels = np.unique(categories.items, return_inverse=True)
    count = len(distinct) + 1
    if count <= width:
        directions = torch.eye(count)
    else:
        signs = np.random.default_rng(0).choice([-1.0, 1.0], size=(count, width))
        directions = torch.from_numpy(signs / math.sqrt(width)).float()
    starts = torch.tensor(categories.offsets[:-1])
    sums = embedding_bag(torch.from_numpy(labels), directions, starts, mode="sum")
    sums[torch.from_numpy(categories.lengths == 0)] = directions[-1]
    return normalize(sums)
