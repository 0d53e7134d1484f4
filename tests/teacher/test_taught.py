import shutil
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import dr4sr
from dr4sr.config.load import load_config
from dr4sr.config.schema import Variant
from dr4sr.data.load import load_dataset
from dr4sr.runs.store import Store
from dr4sr.stages.training_set import MixtureSettings

GROUPS, SIZE = 30, 6


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Each user stays in one group of items. Each group's items come out one after another."""
    rng, rows, folder = np.random.default_rng(0), [], tmp_path_factory.mktemp("shop")
    for user in range(2500):
        group, released = rng.integers(GROUPS), 3 + (user > 1850) + (user > 2000)
        places = rng.permutation(released)[:3]
        rows += [
            (f"u{user}", f"g{group}-{p}", 1_700_000_000 + 9 * user + t)
            for t, p in enumerate(places)
        ]
    items = [
        (f"g{g}-{p}", f"kind{g} number{g}x{p}", f"c{g}") for g in range(GROUPS) for p in range(SIZE)
    ]
    pd.DataFrame(items, columns=["item", "title", "category"]).to_csv(
        folder / "items.csv", index=False
    )
    return pd.DataFrame(rows, columns=["user", "item", "time"]), str(folder / "items.csv")


def options(recipe, out, **settings):
    settings = {"data.split": "time", "labelling.thinned": 1, "labelling.written": 2} | settings
    return {"config": recipe, "out": out, "settings": settings}


@pytest.fixture(scope="module")
def taught(shop, tiny_recipe, tmp_path_factory):
    longer = {"training.round_steps": 60, "training.learning_rate": 0.02, "data.catalogue": shop[1]}
    return dr4sr.run(
        shop[0], variants="taught", **options(tiny_recipe, tmp_path_factory.mktemp("run"), **longer)
    )


def files(folder, kind):
    (stage,) = Store(folder).search(kind)
    return stage.files


def test_an_item_without_events_is_recommended_from_its_content(taught):
    unseen = taught["slices"]["unseen"]
    assert taught["split"]["test_slices"]["unseen"] > 50
    assert unseen["teacher"]["recall@10"] > 0.9
    assert unseen["taught"]["recall@10"] > unseen["original"]["recall@10"] + 0.3
    assert "item content: categories, titles" in taught["summary"]
    page = Path(taught["report"]).read_text()
    assert "What the teacher wrote" in page and "with content" in page and "number" in page


@pytest.mark.parametrize("split", ["time", "leave-one-out"])
def test_held_out_events_change_no_table_weight_or_label(shop, tiny_recipe, tmp_path, split):
    log = shop[0][: 5400 if split == "time" else 1200]
    other = log.copy()
    held_out = log.index >= 0.81 * len(log) if split == "time" else log.index % 3 > 0
    if split != "time":  # Three events a user would leave nothing to train on.
        log = pd.concat([log.assign(time=log["time"] - 10**6), log], ignore_index=True)
        other, held_out = log.copy(), np.append(np.zeros(len(held_out), bool), held_out)
    other.loc[held_out, "item"] = np.roll(other.loc[held_out, "item"], 7)
    for name, frame in (("a", log), ("b", other)):
        settings = {"data.split": split, "data.catalogue": shop[1], "labelling.folds": 2}
        dr4sr.regenerate(frame, "taught", **options(tiny_recipe, tmp_path / name, **settings))
    assert "targets.safetensors" in files(tmp_path / "a", "labels")
    assert files(tmp_path / "a", "dataset") != files(tmp_path / "b", "dataset")
    for kind in ("teacher", "labels", "written"):
        assert files(tmp_path / "a", kind) == files(tmp_path / "b", kind) != {}


def test_each_prefix_gets_the_labels_of_its_own_row(taught):
    model = dr4sr.StoredRun(taught["run"]).model("taught")
    variant = Variant({"original": 1, "thinned-taught": 1, "windows": 1, "taught": 0.7})
    settings = MixtureSettings.of(load_config(settings={"model.max_length": 2}), variant)
    mixture, rng = (
        settings.build(model.dataset, {"labels": model.stage.input("labels")}),
        np.random.default_rng(0),
    )
    pool, numbers = mixture.draw(rng)
    examples = mixture.examples(pool, numbers, rng)
    groups = np.array([item.split("-")[0] for item in model.dataset.items.ids])
    assert (groups[examples.targets] == groups[pool.sequences.items[examples.rows]]).mean() > 0.97
    weights = np.bincount(examples.rows, examples.weights, len(pool.sequences.items))
    assert weights[pool.sequences.remaining > 0] == pytest.approx(1, abs=1e-5)


def test_formats_of_plain_sequences_carry_what_the_teacher_wrote(taught, tmp_path):
    facts = dr4sr.export(taught["run"], "sequences", tmp_path / "plain", "taught")
    assert facts["by_source"]["written"] == 2 * facts["by_source"]["original"] / 3
    origins = pd.read_csv(tmp_path / "plain/provenance.csv").query("source == 'written'")
    assert origins["user"].notna().all() and set(origins["memory"]) == {0, 1}
    assert dr4sr.export(taught["run"], "parquet", tmp_path / "rows", "taught")["by_source"][
        "taught"
    ]


def test_the_teacher_is_shared_and_can_be_served(shop, taught, tiny_recipe, tmp_path, monkeypatch):
    monkeypatch.setattr("dr4sr.stages.teacher._LARGE_BYTES", 10_000)
    run = shutil.copytree(taught["run"], tmp_path / "run")
    dr4sr.train(
        shop[0],
        "taught",
        model="gru4rec",
        **options(tiny_recipe, run, **{"data.catalogue": shop[1]}),
    )
    assert files(run, "teacher") and files(run, "labels")
    dr4sr.promote(run, "teacher")
    dr4sr.export(run, "csv", tmp_path / "all", refit=True)
    for refitted in (False, True):
        found = dr4sr.Recommender.load(run, refitted=refitted).recommend(["g7-0", "g7-1"], k=2)
        assert all(item.startswith("g7-") for item in found["item"])


def test_a_small_log_gets_drawn_targets(tiny_log, tiny_recipe, tmp_path, capsys):
    result = dr4sr.train(tiny_log[:600], "taught", config=tiny_recipe, out=tmp_path)
    assert "draws as `drawn` does" in capsys.readouterr().err
    same = {"variants.drawn.shares.drawn": 0.8}
    drawn = dr4sr.train(tiny_log[:600], "drawn", config=tiny_recipe, out=tmp_path, settings=same)
    assert result["test"] == drawn["test"]


def test_catalogue_items_follow_the_trained_ones_and_targets_keep_their_ids(shop):
    data = load_config(settings={"data.catalogue": shop[1]}).data
    dataset = load_dataset(shop[0], data)
    assert len(dataset.items) == GROUPS * SIZE > dataset.train.items.max() + 1
    assert (
        dataset.items.decode(dataset.test.targets[-2:])
        == shop[0]["item"].iloc[dataset_rows(shop[0], dataset)].tolist()
    )


def dataset_rows(log, dataset):
    return np.flatnonzero(log["user"] == dataset.users.ids[dataset.test.users[-1]])[-2:]


@pytest.mark.parametrize("form", ["columns.csv", "lists.parquet", "text"])
def test_content_may_be_your_vectors_or_a_text_model(
    shop, tiny_recipe, tmp_path, monkeypatch, form
):
    items = pd.read_csv(shop[1])
    vectors, path = pd.get_dummies(items["category"]).to_numpy("f"), tmp_path / form
    items[["item", "title"]].to_csv(tmp_path / "titles.csv", index=False)
    settings = {
        "data.catalogue": str(tmp_path / "titles.csv"),
        "teacher.text": "off",
        "teacher.vectors": str(path),
    }
    if form == "text":
        by_title = dict(zip(items["title"], vectors, strict=True))
        encoder = SimpleNamespace(encode=lambda titles: np.stack([by_title[t] for t in titles]))
        module = SimpleNamespace(SentenceTransformer=lambda *_, **__: encoder)
        monkeypatch.setitem(sys.modules, "sentence_transformers", module)
        settings |= {"teacher.text": "some/model", "teacher.vectors": None}
    elif form.endswith("csv"):
        pd.DataFrame(vectors, items["item"]).add_prefix("d").to_csv(path)
    else:
        items[["item"]].assign(vector=list(vectors)).to_parquet(path)
    result = dr4sr.run(
        shop[0],
        model="teacher",
        variants="original",
        **options(tiny_recipe, tmp_path / "run", **settings),
    )
    assert result["slices"]["unseen"]["original"]["recall@10"] > 0.9


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("item,v\ng0-0,1 2\ng0-1,1 2 3\n", "as many numbers"),
        ("item,a\nzzz,1\n", "none of the log's"),
        (None, "needs data.catalogue"),
    ],
)
def test_bad_content_is_refused_before_any_stage(shop, tiny_recipe, tmp_path, text, cause):
    settings = {"teacher.content": True}
    if text:
        (tmp_path / "v.csv").write_text(text)
        settings["teacher.vectors"] = str(tmp_path / "v.csv")
    with pytest.raises(dr4sr.UserError, match=cause):
        dr4sr.train(shop[0], "taught", **options(tiny_recipe, tmp_path / "run", **settings))
    assert not list(tmp_path.glob("run/stages/[!.]*"))


def test_one_key_of_the_teachers_schedule_keeps_the_others():
    plain, own = (
        load_config(settings=s).teacher.training
        for s in ({}, {"teacher.training.learning_rate": 1})
    )
    assert own == replace(plain, learning_rate=1)


def test_both_forms_mix_and_taught_is_refitted(tiny_log, tiny_recipe, tmp_path):
    settings = {"variants.taught.shares.written": 1, "run.baselines": [], "data.split": "time"}
    dr4sr.run(tiny_log, variants="taught", **options(tiny_recipe, tmp_path / "run", **settings))
    facts = dr4sr.export(tmp_path / "run", "rectools", tmp_path / "all", "taught", refit=True)
    assert facts["draws"] == 1 and facts["by_source"]["written"] == 2 * 200


def test_the_teacher_repeats_an_item_that_came_after_training(tiny_recipe, tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        (user, item, 1_700_000_000 + 9 * user + step)
        for user in range(2000)
        for step, item in enumerate([user // 4 + rng.integers(9)] * 3)
    ]
    log = pd.DataFrame(rows, columns=["user", "item", "time"])
    result = dr4sr.run(log, variants="original", **options(tiny_recipe, tmp_path))
    assert result["baselines"]["teacher"]["test"]["ndcg@10"] > 0.99
    assert result["variants"]["original"]["test"]["ndcg@10"] < 0.1
