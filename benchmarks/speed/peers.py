"""Seq2Pat and RecTools, in their own environment, on sequences that `run.py` wrote as JSON."""

import json
import logging
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from harness import Facts, serve, timed

_PATIENCE = 3


def mine(data: str) -> Facts:
    from sequential.seq2pat import Seq2Pat

    # Seq2Pat numbers its items from 1.
    sequences = [[item + 1 for item in one] for one in json.loads(Path(data).read_text())["train"]]
    seconds, found = timed(lambda: Seq2Pat(sequences, max_span=10).get_patterns(min_frequency=2))
    return {"seconds": seconds, "output": sorted([item - 1 for item in one[:-1]] for one in found)}


def _rectools(data: str, epochs: int, after_epoch: Callable[..., bool], **settings: Any) -> float:
    """Fit its SASRec until `after_epoch(seconds, validate)`. Returns the seconds of its set-up."""
    import pandas as pd
    from pytorch_lightning import Callback, Trainer, seed_everything
    from rectools.dataset import Dataset
    from rectools.models import SASRecModel

    starts = []

    def validate() -> float:
        model.is_fitted, users = True, np.arange(len(toys["train"]))
        lists = model.recommend(users, dataset, 20, filter_viewed=True)
        hits = lists[lists["item_id"] == np.array(toys["targets"])[lists["user_id"]]]
        model.lightning_model.train()
        return (1 / np.log2(hits["rank"] + 1)).sum() / len(users)

    class Stopwatch(Callback):
        def on_train_epoch_start(self, *_: object) -> None:
            starts.append(time.perf_counter())

        def on_train_epoch_end(self, trainer: Trainer, *_: object) -> None:
            trainer.should_stop = after_epoch(time.perf_counter() - starts[-1], validate)

    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    seed_everything(0, verbose=False)
    start, toys = time.perf_counter(), json.loads(Path(data).read_text())
    rows = [(u, item, 1, t) for u, one in enumerate(toys["train"]) for t, item in enumerate(one)]
    frame = pd.DataFrame(rows, columns=["user_id", "item_id", "weight", "datetime"])
    dataset = Dataset.construct(frame.assign(datetime=pd.to_datetime(frame["datetime"], unit="s")))
    quiet = ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary")
    model = SASRecModel(
        n_blocks=2,
        n_heads=2,
        n_factors=64,
        dropout_rate=0.5,
        batch_size=256,
        get_trainer_func=lambda: Trainer(
            accelerator="cpu",
            max_epochs=epochs,
            callbacks=[Stopwatch()],
            **dict.fromkeys(quiet, False),
        ),
        **settings,
    )
    model.fit(dataset)
    return starts[0] - start


def epoch(data: str, epochs: int) -> Facts:
    times, facts = [], {}

    def after_epoch(seconds: float, validate: Callable[[], float]) -> bool:
        times.append(seconds)
        if len(times) == epochs:
            facts.update(seconds=median(times), quality=validate())
        return False

    _rectools(data, epochs, after_epoch, session_max_len=50, loss="BCE", n_negatives=1)
    return facts


def to_its_best(data: str) -> Facts:
    """With a sampled softmax, our learning rate and short windows. Its validation is not timed."""
    times, scores = [], []

    def after_epoch(seconds: float, validate: Callable[[], float]) -> bool:
        times.append(seconds)
        scores.append(validate())
        print(f"Epoch {len(scores)}: {seconds:.0f} s, NDCG@20 {scores[-1]:.4f}", file=sys.stderr)
        return max(scores) not in scores[-_PATIENCE:]

    loss = {"loss": "sampled_softmax", "n_negatives": 128}
    setup = _rectools(data, 100, after_epoch, session_max_len=15, lr=3e-3, **loss)
    seconds = setup + sum(times[: np.argmax(scores) + 1])
    return {"seconds": seconds, "quality": max(scores), "by_epoch": scores}


if __name__ == "__main__":
    serve(mine, epoch, to_its_best)
