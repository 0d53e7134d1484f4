"""Data-centric sequential recommendation."""

from importlib import import_module
from typing import Any

# Imported on first use, so that the command line starts without torch.
_HOMES = {
    "inspect": "dr4sr.pipeline.commands",
    "mine": "dr4sr.pipeline.commands",
    "pretrain": "dr4sr.pipeline.commands",
    "regenerate": "dr4sr.pipeline.commands",
    "train": "dr4sr.pipeline.commands",
    "run": "dr4sr.reporting.commands",
    "report": "dr4sr.reporting.commands",
    "reproduce": "dr4sr.pipeline.tables.reproduce",
    "export": "dr4sr.pipeline.export.command",
    "Recommender": "dr4sr.recommender.recommender",
    "UnknownItems": "dr4sr.recommender.recommender",
    "similar": "dr4sr.recommender.neighbours",
    "simulate": "dr4sr.pipeline.simulation",
    "diversify": "dr4sr.rerank.plain",
    "learn_reranker": "dr4sr.rerank.plain",
    "greedy_map": "dr4sr.dpp.greedy",
    "sample_dpp": "dr4sr.dpp.sampling",
    "sample_k_dpp": "dr4sr.dpp.sampling",
    "Batch": "dr4sr.data.batch",
    "Encoder": "dr4sr.models.encoder",
    "UserError": "dr4sr.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dr4sr' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
