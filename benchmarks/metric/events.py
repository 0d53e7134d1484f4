"""Predicts each user's last purchase in Retailrocket, from all events or from purchases alone.

A user's vector knows only what it was trained on. So each model is trained twice: on what precedes
the last purchase but one, to choose its number of rounds, and then on all that precedes the last.
"""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from shared import LAST_EVENTS, save, saved, train

from dr4sr.config.data import DataConfig
from dr4sr.data.dataset import Dataset
from dr4sr.data.load import load_dataset
from dr4sr.data.sequences import Sequences, spans
from dr4sr.evaluation.metrics import summarise
from dr4sr.evaluation.ranking import rank_targets

SETTINGS = {"model.args.squared": True, "training.scale_rounds": False, "training.patience": 2}
# Each is a model, whether it reads the purchases alone, and the steps of a round.
# An epoch of purchases is a tenth as long as one of all events.
ARMS = {
    "mrmn, all events": ("mrmn", False, 80),
    "lrml, all events": ("lrml", False, 80),
    "lrml, purchases": ("lrml", True, 8),
    "lrml, purchases, long rounds": ("lrml", True, 80),
}


def bought(dataset: Dataset, users, lengths) -> Sequences:
    """The purchases among each user's first `lengths` events."""
    starts = dataset.whole.offsets[users]
    marks = dataset.events[spans(starts, lengths)] == dataset.event_types.index("buy")
    return dataset.whole.cut(starts, lengths).keep(marks)


def purchases_alone(dataset: Dataset) -> Dataset:
    """With the same users and the same catalogue, so that ranks compare."""
    split, everyone = dataset.validation, np.arange(len(dataset.users))
    earlier = bought(dataset, split.users, split.histories.lengths)
    validation = replace(split, histories=earlier).take(np.flatnonzero(earlier.lengths))
    train = bought(dataset, everyone, dataset.train.lengths)
    return replace(dataset, train=train, validation=validation, events=None)


def up_to_test(dataset: Dataset) -> Dataset:
    lengths = dataset.train.lengths.copy()
    lengths[dataset.test.users] = dataset.test.histories.lengths
    train = dataset.whole.cut(dataset.whole.offsets[:-1], lengths)
    return replace(dataset, train=train, validation=dataset.validation.take(slice(0)))


class Counting:
    """The most bought items. With `recent`, the history's own items lead, the latest first."""

    def __init__(self, dataset: Dataset, recent: bool) -> None:
        self.item_count, self.recent = len(dataset.items), recent
        counts = np.bincount(purchases_alone(dataset).train.items, minlength=self.item_count)
        self.shares = torch.from_numpy(counts / counts.sum()).float()

    def encode(self, histories: Sequences, users=None):
        scores = self.shares.repeat(len(histories), 1)
        if self.recent:
            places = np.float32(histories.positions + 1)
            np.maximum.at(scores.numpy(), (histories.owners, histories.items), places)
        return scores

    def score(self, queries, items=None):
        return queries.clone() if items is None else queries[:, items]


class FromPurchases:
    """Reads the purchases of a test history, while the evaluator can still hide all of it.

    A user who has made none gets the most bought items, as from `recommend`.
    """

    def __init__(self, model, dataset: Dataset) -> None:
        self.model, self.purchases = model, purchases_alone(dataset).train
        self.item_count, self.popular = model.item_count, Counting(dataset, recent=False)

    def encode(self, histories: Sequences, users):
        return torch.from_numpy(users)

    def score(self, queries, items=None):
        bought = self.purchases.take(queries.numpy())
        scores, buyers = self.popular.score(self.popular.encode(bought), items), bought.lengths > 0
        if buyers.any():
            asked = self.model.encode(bought.take(buyers), queries.numpy()[buyers])
            scores[buyers] = self.model.score(asked, items)
        return scores


def measure(scorer, dataset: Dataset) -> dict:
    """An item is `new` if the user has no earlier event with it. Those lists hide the history."""
    test = dataset.test
    seen = test.histories.keep(test.histories.items == test.targets[test.histories.owners]).lengths
    ranks = {"all": rank_targets(scorer, test, False)}
    ranks["earlier buyers"] = ranks["all"][purchases_alone(dataset).train.lengths[test.users] > 0]
    ranks["new"] = rank_targets(scorer, test.take(np.flatnonzero(seen == 0)), True)
    return {name: {"users": len(one), **summarise(one)} for name, one in ranks.items()}


if __name__ == "__main__":
    path = Path(os.environ["DR4SR_DATA"], "retailrocket-events.csv")
    tuning = load_dataset(path, DataConfig(target_event="buy", repeats="allow", **LAST_EVENTS))
    final = up_to_test(tuning)
    for name, recent in (("most bought", False), ("latest items", True)):
        if name not in saved("events"):
            save("events", name, measure(Counting(final, recent), final))
    for name, (kind, alone, steps) in ARMS.items():
        if name in saved("events"):
            continue
        view = purchases_alone if alone else replace
        settings = SETTINGS | {"model.name": kind, "training.round_steps": steps}
        facts = train(view(tuning), settings)[1]
        settings |= {"training.max_rounds": facts["best_round"] + 1}
        model = train(view(final), settings)[0]
        scorer = FromPurchases(model, final) if alone else model
        save("events", name, facts | measure(scorer, final))
