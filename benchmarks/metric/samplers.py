"""CML on Beauty under each sampler: accuracy, and what it recommends."""

import numpy as np
from shared import save, saved, train

from dr4sr.config.load import load_config
from dr4sr.data.load import load_dataset
from dr4sr.evaluation.metrics import DEPTH, MISS, summarise
from dr4sr.recommender.recommender import Recommender

# A plain triplet loss, as Tran et al. train it, under CML's own optimiser.
TRIPLET = {
    "model": {"name": "cml", "width": 64, "args": {"covariance": 0}},
    "loss": {"margin": 1, "draws": 5, "rank_weighting": False},
    "training": {
        "batch_events": 256,
        "optimizer": "adagrad",
        "learning_rate": 0.1,
        "embedding_updates": "lazy",
        "round_steps": 1200,
        "max_rounds": 5,
        "patience": 2,
    },
}
TWO_STAGE = {"loss.negatives": "two-stage"}
AS_PUBLISHED = TWO_STAGE | {"loss.popularity_power": 1, "loss.max_weight": None}
ARMS = {
    "uniform": TRIPLET,
    "popularity": TRIPLET | {"loss.negatives": "popularity"},
    "two-stage": TRIPLET | TWO_STAGE,
    "two-stage, as published": TRIPLET | AS_PUBLISHED,
    "cml's defaults, uniform": {"model.name": "cml"},
    "cml's defaults, two-stage": {"model.name": "cml"} | TWO_STAGE,
}

if __name__ == "__main__":
    config = load_config()
    dataset = load_dataset("beauty", config.data)
    test, counts = dataset.test, np.bincount(dataset.train.items, minlength=len(dataset.items))
    for name, settings in ARMS.items():
        if name in saved("samplers"):
            continue
        model, facts = train(dataset, settings)
        recommender = Recommender(model, dataset, config, "original")
        lists = recommender.lists(test.histories, test.users, DEPTH).items
        hits, top = lists == test.targets[:, None], lists[:, :10]
        facts |= {
            "test": summarise(np.where(hits.any(1), hits.argmax(1) + 1, MISS)),
            "mean_count@10": float(counts[top].mean()),
            "mean_count_of_targets": float(counts[test.targets].mean()),
            "coverage@10": len(np.unique(top)) / len(counts),
        }
        save("samplers", name, facts)
