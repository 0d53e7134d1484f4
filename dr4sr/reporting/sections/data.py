"""Sequence lengths and item coverage, in the log and in each variant's training set."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dr4sr.artifacts.files import read_table
from dr4sr.data.windows import windows
from dr4sr.reporting.study import Study

_LENGTHS = {"2": 2, "3": 3, "4": 4, "5": 5, "6–7": 6, "8–10": 8, "11–20": 11, "21+": 21}


def before_and_after(study: Study) -> dict[str, Any]:
    model, items = study.config.model, len(study.dataset.items)
    before = windows(study.dataset.train, model.max_length + 1, model.long_histories == "last")[0]
    targets = np.bincount(before.items[before.positions > 0], minlength=items).astype(float)
    rare = np.argsort(targets, kind="stable")[: items // 2]
    after = {}
    for name in (name for name in study.variants if name != "original"):
        stage = study.first(name).stage
        if kept := stage.summary.get("training_set"):
            weights = np.array(read_table(stage.path / "targets.parquet")["weight"])
            after[name] = _described(kept["sequences_by_length"], weights, rare)
            after[name]["sources"] = kept["weight_by_source"]
    log = _described(np.bincount(before.lengths).tolist(), targets, rare)
    tallest = max(share for facts in (log, *after.values()) for share in facts["lengths"].values())
    return {"before": log, "after": after, "tallest": tallest or 1}


def _described(by_length: list[int], targets: NDArray[Any], rare: NDArray[Any]) -> dict[str, Any]:
    lengths, count = np.arange(len(by_length)), sum(by_length)
    bins = np.searchsorted(list(_LENGTHS.values())[1:], lengths, side="right")
    shares = np.bincount(bins, by_length, len(_LENGTHS)) / max(count, 1)
    return {
        "sequences": count,
        "mean_length": lengths @ by_length / max(count, 1),
        "lengths": dict(zip(_LENGTHS, shares, strict=True)),
        "covered": np.mean(targets > 0),
        "rare_share": targets[rare].sum() / max(targets.sum(), 1),
    }
