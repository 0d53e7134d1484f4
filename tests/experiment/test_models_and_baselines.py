import json
import shutil

import numpy as np
import pytest

import dr4sr
from dr4sr.cli.main import main
from dr4sr.config.load import changed, for_variant, load_config
from dr4sr.errors import UserError
from dr4sr.evaluation.metrics import summarise
from dr4sr.evaluation.ranking import rank_targets
from dr4sr.experiment.refit import refit
from dr4sr.recommender.stored_run import StoredRun
from tests.stored import latest


@pytest.fixture
def options(tiny_run, tiny_recipe, tmp_path):
    return {"config": tiny_recipe, "out": shutil.copytree(tiny_run, tmp_path / "run")}


def ranks_of(scorer, run):
    return rank_targets(scorer, run.dataset.test, run.dataset.mask_history, 10**6)


def assert_loads_as_trained(folder):
    run = latest(folder)
    stored = run.model().stage.ranks("test")
    assert (stored <= 20).any()
    np.testing.assert_array_equal(ranks_of(run.scorer(), run), stored)
    return run


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("fmlp", {"model.max_length": 10, "model.args.hidden": 16}),
        ("gru4rec", {"model.args.hidden": 16, "model.max_length": 10}),
        ("gce-gnn", {"model.args.graph": "regenerated", "training.embedding_updates": "lazy"}),
        ("cl4srec", {"model.args.views": "regenerated", "training.embedding_updates": "lazy"}),
    ],
)
def test_a_target_model_trains_under_the_personalizer(tiny_log, options, model, settings):
    short = {"training.round_steps": 4, "training.max_rounds": 2, "training.precision": "bfloat16"}
    dr4sr.train(tiny_log, "dr4sr+", model=model, settings=settings | short, **options)
    assert_loads_as_trained(options["out"])


@pytest.mark.parametrize("model", ["popularity", "rules", "inf-ae", "melt"])
def test_a_baseline_is_fitted_on_the_original_by_default(tiny_log, options, model):
    assert dr4sr.train(tiny_log, model=model, **options)["variant"] == "original"
    run = assert_loads_as_trained(options["out"])
    run = StoredRun(run.path, at=(refit(run, run.model()), "original"))
    refitted = run.refitted(run.model())
    assert refitted.stage.key != run.model().stage.key
    assert ranks_of(refitted.load(), run).shape == run.dataset.test.targets.shape


def test_melt_starts_from_the_stage_of_sasrec(tiny_log, tiny_run, options):
    dr4sr.train(tiny_log, model="melt", **options)
    start = latest(options["out"]).model().stage.inputs["base"]
    assert start == StoredRun(tiny_run).model("original").stage.key


def test_rules_beat_popularity_from_the_command_line(tmp_path, capsys):
    found = {}
    for model in ("rules", "popularity"):
        arguments = ["--model", model, "--preset", "paper", "--seeds", "2", "--json"]
        with pytest.raises(SystemExit, match="0"):
            main(["run", "demo", *arguments, "--out", str(tmp_path / model)])
        (found[model],) = json.loads(capsys.readouterr().out)["variants"].values()
    assert found["rules"]["test"]["ndcg@10"] > 1.5 * found["popularity"]["test"]["ndcg@10"]


def test_counting_reads_a_variants_whole_sequences(tiny_log, options):
    settings = {"model.max_length": 2, "variants.twice.shares.original": 2}
    dr4sr.run(tiny_log, model="rules", variants="twice,dr4sr", settings=settings, **options)
    run = StoredRun(options["out"])
    once, twice, more = (run.scorer(name).pairs for name in ("original", "twice", "dr4sr"))
    np.testing.assert_allclose(twice.toarray(), 2 * once.toarray(), rtol=1e-5)
    assert more.sum() > twice.sum()


@pytest.mark.parametrize(
    ("model", "asked", "cause"),
    [
        ("rules", {"variant": "dr4sr+"}, "no loss"),
        ("inf-ae", {"variant": "dr4sr"}, "real user"),
        ("melt", {"variant": "mined"}, "real user"),
        ("rules", {"blend": "rules"}, "into a network"),
        ("rules", {"settings": {"model.args.windo": 3}}, "model.args.window"),
        ("blend", {}, "needs a network"),
        ("rule", {}, "Did you mean 'rules'"),
    ],
)
def test_what_makes_no_sense_is_refused_before_any_stage(tiny_log, tmp_path, model, asked, cause):
    with pytest.raises(UserError, match=cause):
        dr4sr.train(tiny_log, model=model, out=tmp_path, **asked)
    assert not list(tmp_path.glob("stages/[!.]*"))


def test_a_models_own_settings_yield_to_the_users():
    def batch(**settings):
        config = changed(load_config("paper", settings=settings), {"model.name": "fmlp"})
        schedule = for_variant(config, "original")[0].training
        return schedule.batch_events, schedule.batch_size

    assert batch() == (256, 256)
    assert batch(training={"batch_events": 50}) == (50, 256)
    assert batch(training={"batch_size": 9}) == (None, 9)
    assert for_variant(load_config("paper"), "original")[0].training.batch_events is None


def test_a_blend_is_a_row_apart(tiny_log, tiny_run, options):
    before, result = StoredRun(tiny_run), dr4sr.run(tiny_log, blend="rules", **options)
    for key in ("variants", "comparisons", "chosen"):
        assert result[key] == getattr(before.record, key)
    blend, alone = result["blends"]["original"], result["variants"]["original"]
    assert blend["validation"]["ndcg@20"] > alone["validation"]["ndcg@20"]
    run = StoredRun(options["out"])
    assert summarise(ranks_of(run.blend("original"), run)) == blend["test"]
    assert blend["weights"]["0"] > 0
    assert "original, blended with rules" in (run.path / "report.html").read_text()
    with pytest.raises(UserError, match="no blend"):
        before.blend()


def test_train_adds_a_blend_to_a_finished_run(tiny_log, options):
    dr4sr.train(tiny_log, "dr4sr", blend="rules", **options)
    run = StoredRun(options["out"])
    assert run.blended(run.model("dr4sr")) and not run.blended(run.model("original"))


def test_the_terminal_shows_the_blend(tiny_log, tmp_path, tiny_recipe, capsys):
    tiny_log.to_csv(tmp_path / "log.csv", index=False)
    shared = [str(tmp_path / "log.csv"), "--config", str(tiny_recipe), "--out", str(tmp_path)]
    for command, row in (("train --variant", "test"), ("run --variants", "original")):
        with pytest.raises(SystemExit, match="0"):
            main([*command.split(), "original", *shared, "--blend", "rules"])
        assert f"{row}, blended with rules" in capsys.readouterr().out
