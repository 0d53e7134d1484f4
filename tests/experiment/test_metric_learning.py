import json
import shutil

import numpy as np
import pandas as pd
import pytest

import dr4sr
from dr4sr.cli.main import main
from dr4sr.config.data import DataConfig
from dr4sr.config.load import load_config
from dr4sr.data.load import load_dataset
from dr4sr.evaluation.ranking import rank_targets
from dr4sr.recommender.stored_run import StoredRun
from tests.stored import latest

SHORT = {"training.round_steps": 4, "training.max_rounds": 2, "training.batch_events": 200}
LEARNING = {
    "model.width": 8,
    "training": {"round_steps": 50, "max_rounds": 1, "batch_events": 250, "learning_rate": 0.05},
    "training.scale_rounds": False,
}


@pytest.fixture(scope="module")
def groups():
    """Each user buys from one of six groups of 12 items, and only views those of the next."""
    rng, rows = np.random.default_rng(0), []
    for user in range(60):
        for item in rng.permutation(12)[:8]:
            rows.append((user, f"{(user + 1) % 6}-{item}", "view"))
            rows.append((user, f"{(user + 1) % 6}-{rng.integers(12)}", "view"))
            rows.append((user, f"{user % 6}-{item}", "buy"))
    return pd.DataFrame(rows, columns=["user", "item", "event"])


def share_in_group(table, groups):
    return (table["item"].str[0].astype(int) == groups).mean()


@pytest.mark.parametrize("model", ["mf", "cml", "lrml", "transcf"])
def test_a_user_model_learns_who_buys_what(groups, tmp_path, model):
    log = groups[groups["event"] == "buy"]
    # Among so few items, the closest of many negatives would be one that the user buys later.
    dr4sr.train(log, "original", model=model, out=tmp_path, settings=LEARNING | {"loss.draws": 1})
    recommender = dr4sr.Recommender.load(tmp_path)
    for table in (recommender.recommend(one, k=3) for one in (log, log.assign(user=log.user + 60))):
        assert share_in_group(table, table["user"].astype(int) % 6) > 0.7  # By chance, 1 in 16.
    assert share_in_group(recommender.similar("4-0", 5), 4) > 0.7
    if model != "mf":
        assert max(one.weight.norm(dim=1).max() for one in recommender.scorer.embeddings()) < 1.001


def test_mrmn_tells_what_a_user_buys_from_what_the_user_views(groups, tmp_path):
    shares = {}
    for model in ("lrml", "mrmn"):
        settings = LEARNING | {"data.target_event": "buy", "training.round_steps": 120}
        dr4sr.run(groups, variants="original", model=model, out=tmp_path, settings=settings)
        table = dr4sr.Recommender.load(tmp_path).recommend(groups, k=5)
        shares[model] = share_in_group(table, table["user"].astype(int) % 6)
    assert shares["mrmn"] > 0.6 > 0.4 > shares["lrml"]
    dr4sr.export(tmp_path, "sequences", tmp_path / "out", refit=True)
    assert dr4sr.Recommender.load(tmp_path, refitted=True).scorer.similarity.ranked == 0


def test_the_last_events_of_the_target_type_are_held_out():
    events = {"ann": "vbvbvvbv", "bo": "vvbv", "cy": "bvv"}
    rows = [(u, f"{n}", kind) for u, kinds in events.items() for n, kind in enumerate(kinds)]
    log = pd.DataFrame(rows, columns=["user", "item", "event"])
    dataset = load_dataset(log, DataConfig(target_event="B"))
    assert dataset.train.tolist() == [[0, 1, 2], [0, 1], [0, 1, 2]]
    assert dataset.side_data.events.tolist() == [1, 0, 1, 1, 1, 0, 1, 1]
    for split, targets in ((dataset.validation, [3]), (dataset.test, [6, 2])):
        assert split.targets.tolist() == split.histories.lengths.tolist() == targets


@pytest.mark.parametrize(
    ("asked", "settings"),
    [
        ({"model": "cml", "negatives": "two-stage"}, {"training.embedding_updates": "lazy"}),
        ({"model": "transcf", "loss": "sampled-softmax"}, {"loss.samples": 20}),
        ({"similarity": "transcf", "negatives": "popularity"}, {}),
        ({"similarity": "lrml", "loss": "sampled-softmax"}, {"loss.samples": 20}),
        ({"similarity": "distance", "model": "cl4srec"}, {}),
    ],
)
def test_it_trains_under_the_personalizer(
    tiny_log, tiny_run, tiny_recipe, tmp_path, asked, settings
):
    out = shutil.copytree(tiny_run, tmp_path / "run")
    settings = settings | SHORT | {"training.precision": "bfloat16"}
    dr4sr.train(tiny_log, "dr4sr+", config=tiny_recipe, out=out, settings=settings, **asked)
    run = latest(out)
    stored = run.model().stage.ranks("test")
    assert (stored <= 20).any()
    ranks = rank_targets(run.scorer(), run.dataset.test, run.dataset.mask_history, 10**6)
    np.testing.assert_array_equal(ranks, stored)


def test_a_distance_brings_the_hinge_loss_unless_a_loss_is_named():
    assert load_config(similarity="distance").loss.name == "hinge"
    assert load_config(similarity="distance", loss="binary").loss.name == "binary"
    assert load_config(similarity="dot").loss == load_config().loss


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"model": "cml", "similarity": "dot"}, "its own way"),
        ({"model": "melt", "similarity": "distance"}, "its own way"),
        ({"settings": {"model.similarity_args.radius": 2}}, "needs --similarity"),
        ({"similarity": "lrml", "settings": {"model.similarity_args.memory": 2}}, "memories"),
        ({"loss": "softmax", "negatives": "popularity"}, "draws no negatives"),
        ({"model": "cml", "settings": {"model.args.features": 1}}, "categories"),
        ({"model": "mrmn", "settings": {"model.args.margins.by": 1}}, "Did you mean 'buy'"),
        ({"model": "mrmn", "event": "off", "settings": {"model.args.margins.buy": 1}}, "--event"),
        ({"event": "off", "settings": {"data.target_event": "buy"}}, "--event"),
        (
            {"settings": {"data.target_event": "buy", "data.split_date": "3"}},
            "needs a log with times",
        ),
    ],
)
def test_what_makes_no_sense_is_refused_before_any_stage(groups, tmp_path, asked, cause):
    with pytest.raises(dr4sr.UserError, match=cause):
        dr4sr.train(groups, "original", out=tmp_path, **asked)
    assert not list(tmp_path.glob("stages/[!.]*"))


def test_similar_lists_the_other_items_by_their_cosine(tiny_run, capsys):
    run = StoredRun(tiny_run)
    vectors, ids = run.scorer().items.weight.detach().numpy(), run.dataset.items.ids
    cosines = vectors @ vectors[3] / np.linalg.norm(vectors, axis=1) / np.linalg.norm(vectors[3])
    order = np.argsort(-cosines)[1:]
    with pytest.raises(SystemExit, match="0"):
        main(["similar", str(tiny_run), ids[3], "-k", "4", "--json"])
    found = json.loads(capsys.readouterr().out)
    assert found["items"] == ids[order[:4]].tolist()
    assert found["scores"] == pytest.approx(cosines[order[:4]], abs=1e-5)
    assert len(dr4sr.similar(tiny_run, ids[3], 10**6)["items"]) == len(order)
    with pytest.raises(dr4sr.UserError, match="no item 'nothing'"):
        dr4sr.similar(tiny_run, "nothing")
