"""The stage that trains a learned re-ranker's network for one model."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from dr4sr.artifacts.files import write_tensors
from dr4sr.config.schema import Config
from dr4sr.data.fingerprints import digest
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.recommender.loading import as_read_by, load_model
from dr4sr.recommender.recommender import Recommender
from dr4sr.recommender.reranking import Rerankers
from dr4sr.rerank.registry import learn
from dr4sr.runs.store import CHECKPOINT, WEIGHTS
from dr4sr.stages.stage import Job, Stage, Summary

# A network sees at most this many users, each without this many last training items.
_USERS, _HIDDEN = 10_000, 3


class Candidates:
    """The best-scored items of the model that is a job's input, and its re-rankers."""

    def __init__(self, job: Job, rerankers: Rerankers, code: str | None) -> None:
        model = load_model(job.inputs["model"], job.dataset, code)
        self.dataset = as_read_by(model, job.dataset)
        self.rerankers = replace(rerankers, embeddings=model.item_vectors())
        self._plain = Recommender(model, job.dataset, Config(), "").to(job.device)
        self._closed = np.arange(model.item_count) >= len(job.dataset.items)

    def __call__(self, histories: Sequences, users: Ints, count: int) -> tuple[Tensor, Tensor]:
        lists = self._plain.lists(
            histories, users, count, self._closed if self._closed.any() else None
        )
        return torch.from_numpy(lists.items), torch.from_numpy(lists.scores)


def plan_network(model: Stage, rerankers: Rerankers, method: str, code: str | None) -> Stage | None:
    """None for a method that learns nothing."""
    if (depends := rerankers.network_settings(method)) is None:
        return None
    settings = {"rerankers": rerankers, "method": method, "code": code}
    identity = dict.fromkeys(settings) | depends | {"categories": digest(rerankers.categories)}
    identity["split"], title = model.workspace.digests.split, f"Train {method} for {model.title}"
    return Stage(method, title, model.workspace, _learn, settings, {"model": model}, identity)


def _learn(job: Job, rerankers: Rerankers, method: str, code: str | None) -> Summary:
    """From training data alone: what the model lists before each user's last few items."""
    candidates = Candidates(job, rerankers, code)
    train = candidates.dataset.train
    users = np.random.default_rng(0).permutation(np.flatnonzero(train.lengths >= 2))[:_USERS]
    whole = train.take(users)
    last = whole.remaining < np.minimum(whole.lengths // 2, _HIDDEN)[whole.owners]
    lists = candidates(whole.keep(~last), users, rerankers.rerank.candidates)
    examples = candidates.rerankers.features, *lists, whole.keep(last)
    network = learn(method, *examples, rerankers.diversify, 0, job.folder / CHECKPOINT, job.device)
    write_tensors(job.folder / WEIGHTS, network.state_dict())
    return {}
