"""Nothing that a model trains on may depend on the validation and test items."""

from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest

from dr4sr.config.load import changed, for_variant, load_config
from dr4sr.data.load import load_dataset
from dr4sr.stages.training_set import MixtureSettings
from tests.stored import built, planner

# Validation rightly picks the round that the regenerator's embeddings come from, so there is one.
SETTINGS = {"embedding.training.max_rounds": 1, "training.max_rounds": 1}


@pytest.fixture(scope="module")
def contexts(tiny_log, tiny_recipe, tmp_path_factory):
    """Of a log, and of the same log with its held-out items dealt out afresh."""
    config = load_config(recipe=tiny_recipe, settings=SETTINGS)
    log = tiny_log.sort_values("timestamp", kind="stable").reset_index(drop=True)
    held_out = log.groupby("user_id").tail(2).index
    other = log.copy()
    items = np.random.default_rng(0).permutation(log["item_id"].unique())
    unseen = np.setdiff1d(items, log["item_id"].drop(held_out))
    other.loc[held_out, "item_id"] = np.resize([*unseen, *items], len(held_out))
    datasets = [load_dataset(one, config.data) for one in (log, other)]
    for split in ("validation", "test"):
        assert np.not_equal(*(getattr(one, split).targets for one in datasets)).mean() > 0.9
    return [(planner(dataset, tmp_path_factory.mktemp("run")), config) for dataset in datasets]


@pytest.mark.parametrize("name", load_config().variants)
def test_training_batches_do_not_change(contexts, name):
    def epoch(context):
        plan, (config, variant) = context[0], for_variant(context[1], name)
        inputs, dataset = built(plan.source_inputs(config, variant)), plan.space.dataset
        mixture = MixtureSettings.of(config, variant).build(dataset, inputs, config.training)
        return [
            [batch.sequences.items, batch.sequences.offsets, batch.users, *astuple(batch.examples)]
            for batch in mixture.batches(np.random.default_rng(0))
        ]

    first, second = map(epoch, contexts)
    assert first
    np.testing.assert_equal(first, second)


@pytest.fixture(scope="module")
def timed(tiny_log, tiny_recipe, tmp_path_factory):
    """Of a log with sorted ties, and of one with other events, items and users after the cut."""
    dates = {
        "data.validation_date": "2024-02-15",
        "data.split_date": "2024-03-01",
        "data.k_core": 2,
    }
    config = load_config(recipe=tiny_recipe, settings=SETTINGS | dates)
    log = tiny_log.assign(timestamp=tiny_log["timestamp"] // 86_400 * 86_400)
    later = log["timestamp"] >= pd.Timestamp(dates["data.validation_date"]).timestamp()
    other = log[later].assign(item_id=np.random.default_rng(0).permutation(log["item_id"][later]))
    new = other.assign(user_id="a-" + other["user_id"], item_id="a-" + other["item_id"])
    bot = pd.concat(
        [new.assign(user_id=log["user_id"][0], timestamp=new["timestamp"] + n) for n in range(9)]
    )
    logs = (
        rows.sort_values("item_id") for rows in (log, pd.concat([log[~later], other, new, bot]))
    )
    return [
        (planner(load_dataset(rows, config.data), tmp_path_factory.mktemp("run")), config)
        for rows in logs
    ]


@pytest.mark.parametrize("name", ["original", "dr4sr", "drawn", "random"])
def test_events_after_the_cuts_change_no_training_batch(timed, name):
    test_training_batches_do_not_change(timed, name)


@pytest.mark.parametrize("model", ["sasrec", "transcf"])
def test_events_after_the_cuts_change_no_weight(timed, model):
    stages = (
        plan.variant(changed(config, {"model.name": model}), "original") for plan, config in timed
    )
    first, second = (built({"model": stage})["model"].files for stage in stages)
    assert first["model.safetensors"] == second["model.safetensors"]
    assert first["test.parquet"] != second["test.parquet"]
