"""Seq2Pat and RecTools, in their own environment, on sequences that `run.py` wrote as JSON."""

import json
import logging
import time
import warnings
from pathlib import Path
from statistics import median

import numpy as np
from harness import Facts, serve, timed


def mine(data: str) -> Facts:
    from sequential.seq2pat import Seq2Pat

    # Seq2Pat numbers its items from 1.
    sequences = [[item + 1 for item in one] for one in json.loads(Path(data).read_text())["train"]]
    seconds, found = timed(lambda: Seq2Pat(sequences, max_span=10).get_patterns(min_frequency=2))
    return {"seconds": seconds, "output": sorted([item - 1 for item in one[:-1]] for one in found)}


def epoch(data: str, epochs: int, loss: str, negatives: int) -> Facts:
    import pandas as pd
    from pytorch_lightning import Callback, Trainer, seed_everything
    from rectools.dataset import Dataset
    from rectools.models import SASRecModel

    times = []

    class Stopwatch(Callback):
        def on_train_epoch_start(self, *_: object) -> None:
            times.append(-time.perf_counter())

        def on_train_epoch_end(self, *_: object) -> None:
            times[-1] += time.perf_counter()

    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    seed_everything(0, verbose=False)
    toys = json.loads(Path(data).read_text())
    rows = [(u, item, 1, t) for u, one in enumerate(toys["train"]) for t, item in enumerate(one)]
    frame = pd.DataFrame(rows, columns=["user_id", "item_id", "weight", "datetime"])
    dataset = Dataset.construct(frame.assign(datetime=pd.to_datetime(frame["datetime"], unit="s")))
    quiet = ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary")
    model = SASRecModel(
        n_blocks=2,
        n_heads=2,
        n_factors=64,
        dropout_rate=0.5,
        session_max_len=50,
        loss=loss,
        n_negatives=negatives,
        batch_size=256,
        get_trainer_func=lambda: Trainer(
            accelerator="cpu",
            max_epochs=epochs,
            callbacks=[Stopwatch()],
            **dict.fromkeys(quiet, False),
        ),
    )
    model.fit(dataset)
    users = np.arange(len(toys["train"]))
    lists = model.recommend(users, dataset, 20, filter_viewed=True)
    hits = lists[lists["item_id"] == np.array(toys["targets"])[lists["user_id"]]]
    return {"seconds": median(times), "quality": (1 / np.log2(hits["rank"] + 1)).sum() / len(users)}


if __name__ == "__main__":
    serve(mine, epoch)
