import random
from collections import Counter

import pandas as pd
import pytest

from dr4sr.config.data import DataConfig
from dr4sr.data.demo import demo_frame
from dr4sr.data.inspect import inspect_log
from dr4sr.data.load import load_dataset, load_histories
from dr4sr.errors import UserError

START, DAY = 1_704_067_200, 86_400  # 2024-01-01
DATE, CUT = "2024-01-21", START + 20 * DAY


def frame_of(**histories):
    rows = [(user, item) for user, items in histories.items() for item in items]
    return pd.DataFrame(rows, columns=["user", "item"])


def random_frame(seed):
    rng = random.Random(seed)
    times = [CUT, *rng.sample(range(START + 1, START + 30 * DAY, 2), 299)]
    rows = [(f"u{rng.randrange(60)}", f"i{rng.randrange(60)}", time) for time in times]
    return pd.DataFrame(rows, columns=["user", "item", "time"])


def training(data):
    return {
        user: data.items.decode(data.train[u])
        for u, user in enumerate(data.users.ids[: len(data.train)])
    }


def targets(data, part):
    data = data.with_later_items()
    return {
        data.users.ids[user]: (data.items.decode(part.histories[n]), data.items.ids[target])
        for n, (user, target) in enumerate(zip(part.users, part.targets, strict=True))
    }


def test_leave_one_out_and_short_users_still_train():
    data = load_dataset(frame_of(w="abcd", x="abc", y="ba", z="e"), DataConfig())
    assert training(data) == {"w": ["a", "b"], "x": ["a"], "y": ["b", "a"], "z": ["e"]}
    assert targets(data, data.validation) == {"w": (["a", "b"], "c"), "x": (["a"], "b")}
    assert targets(data, data.test) == {"w": (["a", "b", "c"], "d"), "x": (["a", "b"], "c")}


def test_log_too_small_to_split_can_be_inspected_and_recommended_from():
    frame = frame_of(x="ab", y="c")
    with pytest.raises(UserError, match="No user can be evaluated"):
        load_dataset(frame, DataConfig())
    report = inspect_log(frame, DataConfig(), False)
    assert (report["users"], report["split"], "sequences" in report) == (2, None, False)
    assert load_histories(frame, DataConfig(k_core=5)).histories() == {"x": ["a", "b"], "y": ["c"]}


def test_users_too_short_to_leave_a_training_pair_are_named_as_the_cause():
    with pytest.raises(UserError, match="too short to leave anything to train on"):
        load_dataset(frame_of(x="abc", y="cab", z="a"), DataConfig())


def test_row_order_changes_nothing():
    frame = random_frame(0)
    first, second = (load_dataset(f, DataConfig()) for f in (frame, frame[::-1]))
    assert list(first.items.ids) == list(second.items.ids) == sorted(first.items.ids)
    assert list(first.users.ids) == list(second.users.ids)
    assert first.whole.fingerprint() == second.whole.fingerprint()


@pytest.mark.parametrize("seed", range(3))
def test_k_core_matches_removal_one_row_at_a_time(seed):
    frame = random_frame(seed)
    rows = list(zip(frame["user"], frame["item"], strict=True))
    while True:
        counts = Counter(name for row in rows for name in row)
        if not (weak := [row for row in rows if min(counts[name] for name in row) < 3]):
            break
        rows.remove(weak[0])
    data = load_dataset(frame, DataConfig(k_core=3, split="leave-one-out"))
    kept = zip(
        data.users.decode(data.whole.owners), data.items.decode(data.whole.items), strict=True
    )
    assert sorted(kept) == sorted(rows)
    assert 0 < len(rows) < len(frame)


def test_a_split_date_is_one_instant_however_it_is_written():
    frame = random_frame(1)
    rows = frame.sort_values("time")
    later = rows[(rows["time"] >= CUT) & (rows.groupby("user").cumcount() > 0)]
    dated = frame.assign(time=pd.to_datetime(frame["time"], unit="s"))
    for log, date in [
        (frame, DATE),
        (frame, str(CUT)),
        (frame.assign(time=frame["time"] * 1000), "2024-01-21T02:00+02:00"),
        (dated, DATE),
        (dated.astype(str), DATE),
    ]:
        data = load_dataset(log, DataConfig(split_date=date))
        users, items = data.users.decode(data.test.users), data.with_later_items().items
        found = zip(users, items.decode(data.test.targets), strict=True)
        assert sorted(found) == sorted(zip(later["user"], later["item"], strict=True))


def test_events_after_the_date_change_neither_training_nor_validation():
    frame, config = random_frame(2), DataConfig(split_date=DATE, k_core=2)
    changed = frame.assign(item=frame["item"].where(frame["time"] < CUT, "i1"))
    first, second = load_dataset(frame, config), load_dataset(changed, config)
    assert training(first) == training(second)
    assert targets(first, first.validation) == targets(second, second.validation)
    assert targets(first, first.test) != targets(second, second.test)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"split_date": "2020-01-01"}, "Nothing happens before.*runs from 2024-01-01"),
        ({"split_date": "2030-01-01"}, "no test row"),
        ({"split_date": "01/02/2024"}, "like 2024-03-31"),
        ({"split_date": DATE, "time": "off"}, "needs a log with times"),
        ({"k_core": 50}, "k_core=50"),
    ],
)
def test_impossible_split(settings, message):
    with pytest.raises(UserError, match=message):
        load_dataset(random_frame(0), DataConfig(**settings))


def test_repeats_are_settled_by_the_training_data_alone():
    only_held_out, in_training = frame_of(u="abcaa"), frame_of(u="abacd")
    assert load_dataset(only_held_out, DataConfig()).mask_history
    assert not load_dataset(only_held_out, DataConfig(repeats="allow")).mask_history
    assert load_dataset(in_training, DataConfig(repeats="mask")).mask_history
    data = load_dataset(in_training, DataConfig())
    assert not data.mask_history
    assert any("can be recommended again" in note and "50.0%" in note for note in data.notes)


def test_row_written_twice_does_not_leak_the_target():
    frame = frame_of(u="abcdcd").assign(time=[1, 2, 3, 3, 3, 3])
    data = load_dataset(frame, DataConfig(ties="file-order"))
    assert targets(data, data.test) == {"u": (["a", "b", "c"], "d")}
    assert (
        len(load_dataset(frame, DataConfig(duplicates="keep", ties="file-order")).whole.items) == 6
    )


def test_events_follow_their_rows():
    frame = frame_of(u="cabde").assign(
        time=[3, 1, 2, 4, 5], event=["buy", "view", "cart", "view", "buy"]
    )
    data = load_dataset(frame, DataConfig(keep_events=("view", "buy")))
    assert data.items.decode(data.whole[0]) == ["a", "c", "d", "e"]
    assert [data.event_types[kind] for kind in data.events] == ["view", "buy", "view", "buy"]


def test_demo_is_the_same_by_name_and_as_a_frame():
    data = load_dataset("demo", DataConfig())
    assert data.whole.fingerprint() == load_dataset(demo_frame(), DataConfig()).whole.fingerprint()
    assert (len(data.users), len(data.items), data.split) == (2500, 400, "time")
    assert len(data.catalogue.names) == len(data.catalogue.categories.items) == 400


def test_unknown_source(tmp_path):
    with pytest.raises(UserError, match="Did you mean 'toys'"):
        load_dataset("toy", DataConfig())
    with pytest.raises(UserError, match="no file"):
        load_dataset(tmp_path / "log.csv", DataConfig())
