import pandas as pd
import pytest

import dr4sr
from dr4sr.config.data import DataConfig
from dr4sr.data import split
from dr4sr.data.fingerprints import Fingerprints
from dr4sr.data.load import load_dataset, load_histories
from dr4sr.data.stored import open_dataset, save_dataset
from dr4sr.errors import UserError

HEADER = "user,item\n"
SPLIT = {
    "train.csv": HEADER + "u,a\nu,b\nv,c\n",
    "valid.csv": HEADER + "u,c\nu,d\n",
    "test.csv": HEADER + "w,a\nu,e\nw,b\nw,c\nv,a\n",
}


@pytest.fixture
def folder(tmp_path):
    def write(files):
        for name, content in files.items():
            (path := tmp_path / "log" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "log"

    return write


def targets(data, part):
    users, items = data.users.decode(part.users), data.items.decode(part.targets)
    histories = ["".join(data.items.decode(history)) for history in part.histories.tolist()]
    return [f"{u}:{h}>{i}" for u, h, i in zip(users, histories, items, strict=True)]


def training(data):
    return ["".join(data.items.decode(items)) for items in data.train.tolist()]


@pytest.mark.parametrize(
    "names",
    [
        ("part-1.csv", "part-2.csv", "part-10.csv"),
        ("2019-Oct.csv", "2019-Nov.csv", "2020-Jan.csv"),
        ("day=9/5f0c1e2d3a-0.csv", "day=10/0b1c9d8e7f-0.csv", "day=11/aa1c9d8e7f-0.csv"),
        ("train-00000-of-00003.txt", "train-00001-of-00003.txt", "train-00002-of-00003.txt"),
    ],
)
def test_parts_are_read_in_natural_order(folder, names):
    files = {name: f"{HEADER}u,{item}\n" for name, item in zip(names, "abc", strict=True)}
    path = folder(files | {"_SUCCESS": "", "README.txt": "About", ".part.crc": "x"})
    assert load_histories(path, DataConfig(time="off")).histories() == {"u": ["a", "b", "c"]}


def test_parts_may_differ_in_column_order_and_type(folder):
    first = pd.DataFrame({"user": [1], "item": [7], "time": [1_700_000_001]})
    second = pd.DataFrame({"time": [1.7e9, None], "item": ["8", "9"], "user": [1.0, 1.0]})
    path = folder({"0.parquet": first.to_parquet(), "1.parquet": second.to_parquet()})
    assert load_histories(path, DataConfig()).histories() == {"1": ["8", "7"]}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (("likes.csv", "dislikes.csv"), "different tables.*dislikes.csv, likes.csv"),
        (("likes/0.csv", "skips/0.csv"), "different tables.*skips"),
        (("log.csv", "log.txt"), "different tables.*log.txt"),
        (("train.csv", "test.csv", "items.csv"), "items.csv is not named"),
        (("train.csv", "valid.csv"), "without a test file"),
        (("notes.md",), "without data files"),
    ],
)
def test_other_folders_are_refused_by_name(folder, files, message):
    with pytest.raises(UserError, match=message):
        load_histories(folder(dict.fromkeys(files, HEADER + "u,a\n")), DataConfig())


def test_an_error_in_a_part_names_the_part(folder):
    path = folder({"1.csv": "user,item,time\nu,a,1\nu,b,2\n", "2.csv": "user,item,time\nu,c,x\n"})
    with pytest.raises(UserError, match=r"Row 2 of 2\.csv has 'x'"):
        load_histories(path, DataConfig())
    with pytest.raises(UserError, match=r"different tables.*3\.csv"):
        load_histories(folder({"3.csv": HEADER + "u,a\n"}), DataConfig())


def test_a_pattern_chooses_the_files(folder):
    path = folder({f"{name}.csv": f"{HEADER}u,{name}\n" for name in ("east", "west", "items")})
    assert load_histories(path, DataConfig(files="*st.csv")).histories() == {"u": ["east", "west"]}


@pytest.mark.parametrize("name", ["{}.csv", "shop.{}.inter", "{}/part-0.csv", "split={}/0.csv"])
def test_every_held_out_row_with_a_history_is_a_target(folder, tmp_path, name):
    path = folder({name.format(file[:-4]): rows for file, rows in SPLIT.items()})
    data = load_dataset(path, DataConfig())
    assert training(data) == ["ab", "c", ""]
    assert targets(data, data.validation) == ["u:ab>c", "u:abc>d"]
    assert targets(data, data.test) == ["u:abcd>e", "v:c>a", "w:a>b", "w:ab>c"]
    stored = open_dataset(tmp_path, save_dataset(data, tmp_path))
    assert Fingerprints(stored).whole == Fingerprints(data).whole


@pytest.mark.parametrize(
    "files",
    [
        {"train.txt": "u a b c\nv b a\n", "test.txt": "u d\nv c\n"},
        {"train.txt": "u\ta,b,c\nv\tb,a\n", "test.txt": "u\td\nv\tc\n"},
        {"train.txt": "u a b c\nv b a\n", "test.txt": "u a b c d\nv b a c\n"},
        {
            "train.csv": "user,item,time\nu,a,1\nu,b,2\nu,c,3\nv,b,1\nv,a,2\n",
            "test.csv": "user,item,time\nu,b,2\nu,d,0\nv,c,3\n",
        },
        {
            "train.csv": "user,history,item\nu,a,b\nu,a b,c\nv,b,a\n",
            "test.csv": "user,history,item\nu,a b c,d\nv,b a,c\n",
        },
    ],
    ids=[
        "targets alone",
        "lists and pairs",
        "whole histories",
        "a copied row and an early target",
        "history column",
    ],
)
def test_without_a_validation_file_the_last_training_item_stands_in(folder, files):
    data = load_dataset(folder(files), DataConfig())
    assert training(data) == ["ab", "b"]
    assert targets(data, data.validation) == ["u:ab>c", "v:b>a"]
    assert targets(data, data.test) == ["u:abc>d", "v:ba>c"]


def test_the_history_of_a_test_session_is_neither_trained_on_nor_a_target(folder):
    header = "session,history,item\n"
    files = {"train.csv": header + "s,a b,c\n", "test.csv": header + "t,c b,a\n"}
    data = load_dataset(folder(files), DataConfig())
    assert (training(data), targets(data, data.test)) == (["ab", ""], ["t:cb>a"])


def test_a_given_split_that_cannot_be_used_is_refused(folder, monkeypatch):
    with pytest.raises(UserError, match="its split is given"):
        load_dataset(folder(SPLIT), DataConfig(split_date="5"))
    monkeypatch.setattr(split, "_MAX_HISTORY_ITEMS", 7)
    with pytest.raises(UserError, match="4 test targets hold 8 items"):
        load_dataset(folder(SPLIT), DataConfig())


def test_a_run_on_a_given_split_trains_on_no_held_out_row(folder, tiny_log, tiny_recipe, tmp_path):
    log = tiny_log.sort_values("timestamp")
    remaining = log.groupby("user_id").cumcount(ascending=False)
    is_new = log["user_id"].isin(log["user_id"].unique()[:10])
    is_test = (remaining < 2) | is_new
    is_validation = (remaining < 4) & ~is_test
    # Held-out rows get items of their own, so that any leak shows by name.
    log["item_id"] = log["item_id"].mask(is_test | is_validation, "held-" + log["item_id"])
    parts = {"train": ~is_test & ~is_validation, "valid": is_validation, "test": is_test}
    path = folder({f"{name}.csv": log[rows].to_csv(index=False) for name, rows in parts.items()})
    dr4sr.run(path, config=tiny_recipe, out=tmp_path / "run", settings={"data.bound_users": False})
    dr4sr.export(tmp_path / "run", "parquet", tmp_path / "export", variant="original")
    train, test = (
        pd.read_parquet(tmp_path / f"export/{name}.parquet") for name in ("train", "test")
    )
    trained_on = pd.concat([train["prefix"].explode(), train["target"]])
    assert len(trained_on) and not trained_on.str.startswith("held-").any()
    first = log.groupby("user_id")["timestamp"].transform("min")
    assert len(test) == (is_test & (log["timestamp"] > first)).sum()
    dr4sr.export(tmp_path / "run", "rectools", tmp_path / "rectools", variant="original")
    assert pd.read_parquet(tmp_path / "rectools/test.parquet")["user_id"].is_unique
