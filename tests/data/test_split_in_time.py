"""The split in time and the handling of ties, against a plain reading of the rows."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from dr4sr.config.data import DataConfig
from dr4sr.data.load import load_dataset, load_histories
from dr4sr.data.stored import open_dataset, save_dataset
from dr4sr.errors import UserError

START, DAY = 1_704_067_200, 86_400  # 2024-01-01


@pytest.fixture(scope="module")
def log():
    """Baskets over 50 days, with users and items that come late."""
    rng = np.random.default_rng(0)
    days = np.sort(rng.integers(50, size=1500))
    users, items = (rng.integers(10 + days * growth) for growth in (1, 3))
    events = rng.choice(["view", "buy"], 1500)
    frame = pd.DataFrame(
        {"user": users, "item": items, "time": START + days * DAY, "event": events}
    )
    return frame.astype({"user": str, "item": str}).drop_duplicates(["user", "item", "time"])


def listed(dataset, held_out):
    items = dataset.with_later_items().items
    rows = zip(held_out.users, held_out.histories.tolist(), held_out.targets, strict=True)
    return sorted((dataset.users.ids[u], sorted(items.decode(h)), items.ids[t]) for u, h, t in rows)


def expected(log, low, high, event=None):
    found = []
    for row in log[log["time"].between(START + low * DAY, START + high * DAY, "left")].itertuples():
        history = log[(log["user"] == row.user) & (log["time"] < row.time)]["item"]
        if len(history) and event in (None, row.event):
            found.append((row.user, sorted(history), row.item))
    return sorted(found)


@pytest.mark.parametrize("event", [None, "buy"])
def test_every_later_event_with_a_strictly_earlier_history_is_a_target(log, tmp_path, event):
    config = DataConfig(validation_date="2024-02-05", split_date="2024-02-12", target_event=event)
    loaded = load_dataset(log, config)
    for dataset in (loaded, open_dataset(tmp_path, save_dataset(loaded, tmp_path))):
        train = log[log["time"] < START + 35 * DAY]
        assert listed(dataset, dataset.validation) == expected(log, 35, 42, event)
        assert listed(dataset, dataset.test) == expected(log, 42, 99, event)
        assert dataset.items.ids.tolist() == sorted(set(train["item"]))
        assert (len(dataset.train), len(dataset.train.items)) == (
            train["user"].nunique(),
            len(train),
        )
        assert dataset.test.users.max() >= len(dataset.train)


def test_the_default_is_near_80_10_10_for_dates_and_leave_one_out_for_positions(log):
    dataset = load_dataset(log, DataConfig())
    assert dataset.split == "time"
    assert len(dataset.train.items) / len(log) == pytest.approx(0.8, abs=0.015)
    assert len(dataset.test.targets) / len(log) == pytest.approx(0.1, abs=0.02)
    positions = log.assign(time=log.groupby("user").cumcount())
    assert load_dataset(positions, DataConfig()).split == "leave-one-out"


def test_many_targets_are_a_fixed_sample(log):
    everything = load_dataset(log, DataConfig())
    first, second = (load_dataset(log, DataConfig(max_targets=40)) for _ in range(2))
    sample = listed(first, first.test)
    assert sample == listed(second, second.test) and len(sample) == 40
    assert all(target in listed(everything, everything.test) for target in sample)


def test_leave_one_out_keeps_a_basket_out_of_its_own_history_unless_the_order_is_real():
    days = np.array([0, 0, 1, 1, 2, 2])
    log = pd.DataFrame({"user": "u", "item": list("fbdcae"), "time": START + days * DAY})
    for ties, lengths in (("auto", (2, 2, 4)), ("file-order", (4, 4, 5))):
        dataset = load_dataset(log, DataConfig(split="leave-one-out", ties=ties))
        parts = dataset.train, dataset.validation.histories, dataset.test.histories
        assert tuple(len(part.items) for part in parts) == lengths


@pytest.mark.parametrize("ascending", [True, False])
@pytest.mark.parametrize("kind", [str, int])
def test_ties_sorted_by_id_are_shuffled_whatever_else_the_file_holds(log, ascending, kind):
    def share_rising(rows, **settings):
        histories = load_histories(rows, DataConfig(**settings)).histories()
        return np.mean(
            [
                kind(a) < kind(b)
                for items in histories.values()
                for a, b in pairwise(items)
                if a != b
            ]
        )

    baskets = log.assign(user=log["user"].str[-1], time=log["time"] // (50 * DAY) * 50 * DAY)
    baskets = baskets.astype({"item": kind}).sort_values(
        ["time", "item"], ascending=[True, ascending]
    )
    assert share_rising(baskets) == pytest.approx(0.5, abs=0.06)
    assert abs(share_rising(baskets, ties="file-order") - 0.5) > 0.3
    whole, part = (
        load_histories(rows, DataConfig()).histories()
        for rows in (baskets, baskets[baskets["user"] != "0"])
    )
    assert part.items() < whole.items()


def test_ties_follow_the_direction_of_the_file(log):
    forwards, backwards = (
        load_histories(rows, DataConfig()).histories() for rows in (log, log[::-1])
    )
    assert forwards == backwards == log.groupby("user")["item"].agg(list).to_dict()


@pytest.mark.parametrize("order", [["item"], ["user", "item"]])
def test_a_log_without_times_that_is_sorted_by_item_is_refused(log, order):
    rows = log[["user", "item"]].astype(int).sort_values(order)
    with pytest.raises(UserError, match=r"sorted by item id.*data\.ties"):
        load_dataset(rows, DataConfig())
    assert load_dataset(rows, DataConfig(ties="file-order")).split == "leave-one-out"
