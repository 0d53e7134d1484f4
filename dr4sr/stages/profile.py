"""What a training stage keeps for the report, which therefore never has to build a model."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from dr4sr.artifacts.files import write_table
from dr4sr.data.batch import Batch
from dr4sr.data.dataset import Dataset
from dr4sr.data.examples import Examples
from dr4sr.data.windows import chunk_bounds
from dr4sr.evaluation.scorer import Scorer, masked_scores
from dr4sr.recommender.candidates import top_candidates
from dr4sr.regeneration.mixture import Mixture
from dr4sr.training.target import PersonalizedTask, TargetTask

_SEQUENCES = 25
_POSITIONS = 20
_EVENTS_AT_ONCE = 8192


def profile(task: TargetTask, folder: Path) -> dict[str, Any]:
    """Entries for the stage's summary. The weight that each item has as a target goes to a file."""
    assert isinstance(task.data, Mixture)
    facts = {"training_set": _one_epoch(task.data, len(task.dataset.items), folder)}
    if isinstance(task, PersonalizedTask):
        facts["personalizer"] = _personal_weights(task)
    return facts


@torch.no_grad()
def example_lists(scorer: Scorer, dataset: Dataset) -> dict[str, list[int]]:
    """The first five items for three random test targets, by their numbers."""
    test = dataset.test.within(scorer.item_count)
    # Every model is asked about the same targets, whatever items it knows.
    asked = np.flatnonzero(test.within(len(dataset.items)).histories.lengths)
    rows = np.random.default_rng(0).permutation(asked)[:3]
    if not len(rows):
        return {}
    test = test.take(rows)
    hidden = test.histories if dataset.mask_history else None
    scores = masked_scores(scorer, scorer.encode(test.histories, test.users), hidden)
    items, best = top_candidates(scores.cpu(), 5)
    return {
        str(row): own[kept].tolist()
        for row, own, kept in zip(rows, items, best.isfinite(), strict=True)
    }


def _one_epoch(mixture: Mixture, item_count: int, folder: Path) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    pool, numbers = mixture.draw(rng)
    by_item, by_source = np.zeros(item_count), np.zeros(len(mixture.names))
    bounds = chunk_bounds(pool.sequences.lengths, _EVENTS_AT_ONCE)
    for members in np.split(np.arange(len(pool)), bounds[1:-1]):
        examples = mixture.examples(pool.take(members), numbers[members], rng)
        np.add.at(by_item, examples.targets, examples.weights.astype(float))
        by_source += np.bincount(examples.sources, examples.weights, len(by_source))
    write_table(folder / "targets.parquet", pa.table({"weight": by_item.astype(np.float32)}))
    return {
        "sequences_by_length": np.bincount(pool.sequences.lengths).tolist(),
        "weight_by_source": dict(zip(mixture.names, by_source.tolist(), strict=True)),
    }


@torch.no_grad()
def _personal_weights(task: PersonalizedTask) -> dict[str, Any]:
    """The weight of each position of some real sequences, the same ones for every model."""
    model, train = task.model, task.dataset.train
    users = np.random.default_rng(0).permutation(np.flatnonzero(train.lengths >= 2))
    long_first = np.argsort(-np.minimum(train.lengths[users], _POSITIONS // 2), kind="stable")
    users = users[long_first[:_SEQUENCES]]
    sequences = train.take(users).tail(min(_POSITIONS, model.max_length) + 1)
    examples = Examples.next_items(sequences, np.zeros_like(users))
    batch = Batch.for_training(sequences, users, examples).to(model.device)
    states = model.queries(batch, model.table())[:, : model.width].float()
    weights = task.personalizer(states).double().cpu().numpy()
    return {
        "users": users.tolist(),
        "weights": [row.tolist() for row in np.split(weights, batch.sequences.offsets[1:-1])],
        "variance": float(weights.var()),
    }
