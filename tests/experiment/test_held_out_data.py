"""Nothing that a model trains on may depend on the validation and test items."""

from dataclasses import astuple

import numpy as np
import pytest

from dr4sr.config.load import for_variant, load_config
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
