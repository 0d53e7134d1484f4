"""Each export is read as its users would read it, and compared with the log itself."""

import json
import shutil
from collections import Counter
from urllib.parse import unquote

import pandas as pd
import pytest
import yaml

import dr4sr
from dr4sr.artifacts.files import read_tensors
from dr4sr.data.sequences import Sequences
from dr4sr.exporting import command, contents
from dr4sr.recommender.stored_run import StoredRun
from dr4sr.training.personalizer import Personalizer

# `packed` is set against `parquet` in test_own_loop.py.
FORMATS = [name for name in command.FORMATS if name != "packed"]
ODD_IDS = ["=1+1", "<b>x</b>", "007", "7", "NA", "null", "[PAD]", "PAD", "a b", "a%20b", "50%"]
ODD_IDS += ['"q"', "x,y", "t\tab", "new\nline", "é\u2028字", "back\\slash", "-1.#IND"]
MAX_LENGTH = 6


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(contents, "_ITEMS_PER_PIECE", 3000)


def read_tables(folder, name, format):
    if format == "parquet":
        return pd.read_parquet(folder / f"{name}.parquet")
    table = pd.read_csv(folder / f"{name}.csv", dtype=str, keep_default_na=False)
    return table.assign(prefix=table["prefix"].map(json.loads))


def next_items(items, weights):
    return [(items[:end], items[end], float(weights[end - 1])) for end in range(1, len(items))]


def read_rows(folder, name, format):
    """(user, prefix, target, weight) of a split. For a held-out split of sequences, the last."""
    if format in ("csv", "parquet"):
        table = read_tables(folder, name, format)
        weights = table["weight"].astype(float) if name == "train" else [1] * len(table)
        return zip(table["user"].fillna(""), table["prefix"], table["target"], weights, strict=True)
    if format == "recbole":
        path = folder / "exported" / f"exported.{name}.inter"
        table = pd.read_csv(path, sep="\t", dtype=str, engine="python").fillna("")
        return [(user, prefix.split(" "), item, 1) for user, prefix, item, *_ in table.to_numpy()]
    if format == "rectools":
        table = pd.read_parquet(
            folder / f"{name if name == 'train' else name + '_history'}.parquet"
        )
        groups = {}
        for row in table.sort_values("datetime").fillna({"user": ""}).itertuples():
            groups.setdefault(row.user_id, []).append(row)
        if name != "train":
            targets = pd.read_parquet(folder / f"{name}.parquet").to_numpy()
            return [(user, [r.item_id for r in groups[user]], item, 1) for user, item in targets]
        return [
            (rows[0].user, *one)
            for rows in groups.values()
            for one in next_items([r.item_id for r in rows], [r.weight for r in rows[1:]])
        ]

    def lines(stem):
        text = (folder / f"{stem}.txt").read_text(encoding="utf-8")
        return {key: rest for key, *rest in map(str.split, text.splitlines())}

    if name != "train":
        return [(user, items[:-1], items[-1], 1) for user, items in lines(name).items()]
    origins = pd.read_csv(folder / "provenance.csv", dtype=str, keep_default_na=False)
    users = dict(zip(origins["sequence"], origins["user"], strict=True))
    weights = lines("weights") if (folder / "weights.txt").exists() else {}
    return [
        (users[key], *one)
        for key, items in lines("train").items()
        for one in next_items(items, weights.get(key, [1] * len(items)))
    ]


def read(folder, name):
    facts, total = json.loads((folder / "export.json").read_text()), Counter()
    own = unquote if facts["percent_encoded"] else str
    for user, prefix, target, weight in read_rows(folder, name, facts["layout"]):
        total[own(user), tuple(map(own, prefix)), own(target)] += weight
    return total


def rows_of(sequences):
    pairs = ((user, tuple(items)) for user, items in sequences)
    return Counter(
        (u, items[:end], items[end]) for u, items in pairs for end in range(1, len(items))
    )


@pytest.fixture(scope="module")
def odd(tiny_recipe, tmp_path_factory):
    """Histories of odd ids, and their run, which has been moved."""
    histories = {user: (ODD_IDS * 2)[n : n + 3 + n % 7] for n, user in enumerate(ODD_IDS)}
    log = pd.DataFrame(histories.items(), columns=["user", "item"]).explode("item")
    folder = tmp_path_factory.mktemp("odd")
    settings = {"model.max_length": MAX_LENGTH, "training.max_rounds": 1}
    dr4sr.train(log, "original", config=tiny_recipe, settings=settings, out=folder / "made")
    return histories, shutil.move(folder / "made", folder / "moved")


@pytest.mark.parametrize("format", FORMATS)
def test_ids_and_splits_come_back_unchanged(odd, format, tmp_path):
    histories, run = odd
    result = dr4sr.export(run, format, tmp_path)
    assert result["percent_encoded"] == (format not in ("csv", "parquet"))
    assert read(tmp_path, "train") == rows_of((u, items[:-2]) for u, items in histories.items())
    longest = MAX_LENGTH if format == "recbole" else 99
    for split, place in (("validation", -2), ("test", -1)):
        expected = [(u, tuple(one[:place][-longest:]), one[place]) for u, one in histories.items()]
        assert read(tmp_path, split) == Counter(expected)


@pytest.mark.parametrize("format", FORMATS)
def test_an_export_of_dr4sr_holds_the_regenerated_set(tiny_run, format, tmp_path):
    result = dr4sr.export(tiny_run, format, tmp_path, "dr4sr")
    regenerated = pd.read_parquet(tiny_run / "regenerated.parquet").fillna({"user": ""})
    expected = rows_of(zip(regenerated["user"], regenerated["items"], strict=True))
    assert read(tmp_path, "train") == expected
    assert not result["percent_encoded"] and result["draws"] == 1
    if result["unit"] == "sequences":
        assert result["by_source"] == regenerated["source"].value_counts().to_dict()


def test_rows_name_their_source_and_memory(tiny_run, tmp_path):
    dr4sr.export(tiny_run, "parquet", tmp_path, "dr4sr")
    rows = pd.read_parquet(tmp_path / "train.parquet")
    assert set(rows["source"]) == {"original", "mined", "generated"}
    assert (rows["memory"].notna() == (rows["source"] == "generated")).all()
    assert (rows["user"].isna() == (rows["source"] == "mined")).all()


def personalized_run(log, recipe, folder, warmup_rounds):
    settings = {
        "variants.dr4sr+.shares": {"original": 1, "mined": 0, "generated": 0},
        "personalizer.warmup_rounds": warmup_rounds,
        "training.max_rounds": 1,
    }
    dr4sr.train(log, "dr4sr+", config=recipe, settings=settings, out=folder)
    return StoredRun(folder)


def test_weights_are_the_stored_personalizers(tiny_log, tiny_recipe, tmp_path):
    run = personalized_run(tiny_log, tiny_recipe, tmp_path / "run", warmup_rounds=0)
    model, stage = run.scorer(), run.model().stage
    personalizer = Personalizer(model.width, run.record.settings.personalizer).eval()
    personalizer.load_state_dict(read_tensors(stage.path / "personalizer.safetensors"))
    histories = tiny_log.groupby("user_id")["item_id"].agg(list)
    keys = list(rows_of((user, items[:-2]) for user, items in histories.items()))
    prefixes = Sequences.from_lists([run.dataset.items.encode(prefix) for _, prefix, _ in keys])
    expected = personalizer(model.encode(prefixes)).tolist()
    assert max(expected) - min(expected) > 1e-4
    for format in ("sequences", "csv", "parquet", "rectools"):
        dr4sr.export(run.path, format, tmp_path / format)
        weights = read(tmp_path / format, "train")
        assert weights == pytest.approx(dict(zip(keys, expected, strict=True)), abs=1e-6)
    copies = dr4sr.export(run.path, "recbole", tmp_path / "recbole", draws=5)["train"]
    assert copies == pytest.approx(5 * sum(expected), rel=0.02)


def test_a_model_kept_from_the_warm_up_has_no_weights(tiny_log, tiny_recipe, tmp_path):
    run = personalized_run(tiny_log, tiny_recipe, tmp_path / "run", warmup_rounds=1)
    result = dr4sr.export(run.path, "parquet", tmp_path / "out")
    assert set(read(tmp_path / "out", "train").values()) == {1}
    assert not result["personalized"] and "warm-up" in result["notes"][0]


def test_drawn_targets_reach_the_formats_of_rows(tiny_log, tiny_recipe, tmp_path):
    settings = {"variants.mine.shares": {"original": 1, "drawn": 0.5}, "training.max_rounds": 1}
    dr4sr.train(tiny_log, "mine", config=tiny_recipe, settings=settings, out=tmp_path / "run")
    histories = tiny_log.groupby("user_id")["item_id"].agg(list)
    real = rows_of((user, items[:-2]) for user, items in histories.items())
    prefixes = {(user, tuple(items[:-2])) for user, items in histories.items()}
    prefixes |= {key[:2] for key in real}
    rows = {}
    for format in FORMATS:
        result = dr4sr.export(tmp_path / "run", format, tmp_path / format, draws=2)
        rows[format] = read(tmp_path / format, "train")
        if format in ("sequences", "rectools"):
            assert rows[format] == real
            assert "cannot hold drawn targets" in result["notes"][0]
            continue
        assert result["draws"] == 2 and result["by_source"]["drawn"] > 0
        assert rows[format].keys() > real.keys()
        assert {key[:2] for key in rows[format]} <= prefixes
    assert rows["csv"] == pytest.approx(rows["parquet"])
    assert rows["recbole"].total() == pytest.approx(2 * rows["parquet"].total(), rel=0.05)


def test_recbole_is_told_not_to_split_again(odd, tmp_path):
    dr4sr.export(odd[1], "recbole", tmp_path)
    settings = yaml.safe_load((tmp_path / "recbole.yaml").read_text())
    name = settings["dataset"]
    assert settings["benchmark_filename"] == ["train", "validation", "test"]
    assert settings["alias_of_item_id"] == ["item_id_list"]
    assert settings["MAX_ITEM_LIST_LENGTH"] == MAX_LENGTH
    tokens = pd.read_csv(f"{settings['data_path']}/{name}/{name}.item", dtype=str, sep="\t")
    assert "[PAD]" not in set(tokens["item_id:token"])
    assert sorted(map(unquote, tokens["item_id:token"])) == sorted(ODD_IDS)


@pytest.mark.parametrize("format", FORMATS)
def test_a_refitted_export_holds_everything_and_no_test_set(odd, format, tmp_path):
    run = shutil.copytree(odd[1], tmp_path / "run")
    result = dr4sr.export(run, format, tmp_path / "out", refit=True)
    rows = read(tmp_path / "out", "train")
    targets = Counter((user, target) for user, _, target in rows)
    assert targets == Counter((user, item) for user, items in odd[0].items() for item in items[1:])
    assert not [name for name in result["files"] if "test" in name or "validation" in name]
