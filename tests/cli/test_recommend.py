import csv
import json

import pandas as pd
import pytest

import dr4sr
from dr4sr.cli.main import main

ODD = ["=1+1", "<b>x</b>", "[red]a, b", "\x1b[2Jx", "@cmd", "007"]


@pytest.fixture(scope="module")
def log(tiny_log):
    common = tiny_log["item_id"].value_counts().index
    log = tiny_log.replace({"item_id": dict(zip(common, ODD, strict=False))})
    return log.replace({"user_id": {log["user_id"][0]: "-2+3"}})


@pytest.fixture(scope="module")
def run(log, tiny_recipe, tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    log.to_csv(folder / "log.csv", index=False)
    dr4sr.train(log, "original", config=tiny_recipe, out=folder, settings={"data.repeats": "mask"})
    return folder


@pytest.fixture
def recommend(run, capsys):
    def call(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main(["recommend", str(run), *map(str, arguments)])
        assert stop.value.code == status
        return capsys.readouterr()

    return call


def test_one_history_as_json(recommend, run):
    output = recommend("--history", '=1+1, "[red]a, b",new', "-k", 4, "--json")
    answer = json.loads(output.out)
    expected = dr4sr.Recommender.load(run).recommend(["=1+1", "[red]a, b"], k=4)
    assert answer["items"] == expected["item"].tolist()
    assert answer["scores"] == expected["score"].tolist()
    assert answer["unknown"] == ["new"]
    assert "'new'" in output.err


def test_ids_stay_text_in_the_terminal(recommend, run, tmp_path):
    (tmp_path / "allow.txt").write_bytes("\r\n".join(ODD).encode("utf-8-sig"))
    for source in (["--history", ""], ["--input", run / "log.csv"]):
        shown = recommend(*source, "--allow", f"@{tmp_path}/allow.txt", "--deny", "007").out
        assert all(one in shown for one in (*ODD[:3], "\\x1b[2Jx"))
        assert "\x1b" not in shown
        assert "007" not in shown.split()


def test_a_log_gives_the_same_lists_in_every_format(recommend, run, log, tmp_path):
    expected = dr4sr.Recommender.load(run).recommend(log, k=3, allow=ODD)
    (tmp_path / "allow.txt").write_text("\n".join(ODD))
    options = ["--input", run / "log.csv", "-k", 3, "--allow", f"@{tmp_path}/allow.txt"]
    answer = json.loads(recommend(*options, "--json").out)
    pairs = [
        [u, i] for u, items in zip(answer["users"], answer["items"], strict=True) for i in items
    ]
    assert pairs == expected[["user", "item"]].to_numpy().tolist()
    for suffix in ("parquet", "jsonl", "csv"):
        recommend(*options, "--to", tmp_path / f"lists.{suffix}")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "lists.parquet"), expected)
    rows = map(json.loads, (tmp_path / "lists.jsonl").read_text().splitlines())
    assert [[row["user"], row["item"]] for row in rows] == pairs
    with (tmp_path / "lists.csv").open(newline="") as file:
        cells = [[row["user"], row["item"]] for row in csv.DictReader(file)]
    guarded = {"=1+1": "'=1+1", "@cmd": "'@cmd", "-2+3": "'-2+3"}
    assert cells == [[guarded.get(one, one) for one in pair] for pair in pairs]
    assert set(guarded.values()) <= {one for pair in cells for one in pair}


def test_a_file_is_replaced_only_when_told(recommend, tmp_path):
    path = tmp_path / "lists.csv"
    path.write_text("mine")
    assert "--overwrite" in recommend("--history", "007", "--to", path, status=2).err
    assert path.read_text() == "mine"
    recommend("--history", "007", "--to", path, "--overwrite")
    assert len(pd.read_csv(path)) == 10


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "--history"),
        (["--history", "a", "--variant", "dr4sr"], "original"),
        (["--history", "a", "--seed", "4"], "no seed 4"),
        (["--history", "a", "--deny", "@missing.txt"], "missing.txt"),
        (["--history", "a", "--to", "lists.xlsx"], ".parquet"),
        (["--input", "missing.csv"], "no file"),
    ],
)
def test_mistakes_exit_with_their_cause(recommend, arguments, cause):
    assert cause in recommend(*arguments, status=2).err


def test_a_known_users_history_is_looked_up(recommend, run, log):
    user, recommender = log["user_id"].iloc[5], dr4sr.Recommender.load(run)
    history = recommender.history(user)
    assert sorted(history) == sorted(log["item_id"][log["user_id"] == user])
    answer = json.loads(recommend(f"--user={user}", "--json").out)
    assert answer["items"] == recommender.recommend(history)["item"].tolist()
    assert "no user 'nobody'" in recommend("--user", "nobody", status=2).err


def test_a_log_may_lack_some_of_the_runs_event_types(run, log):
    reading = {"settings": {"data.keep_events": "view,buy"}}
    lists = dr4sr.Recommender.load(run).recommend(log[:20].assign(event="View"), 1, **reading)
    assert set(lists["user"]) == set(log["user_id"][:20])
