"""The set losses, the re-rankers and the simulator, from the commands down."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import dr4sr
from dr4sr.artifacts.files import read_tensors
from dr4sr.cli.main import main
from dr4sr.config.diversity import DiversifyConfig
from dr4sr.config.load import for_variant, load_config
from dr4sr.data import load
from dr4sr.recommender.stored_run import StoredRun
from dr4sr.rerank.registry import RERANKERS
from dr4sr.serving.batcher import answer_all
from dr4sr.serving.requests import read_question
from dr4sr.stages.kernel import KERNEL, plan_kernel
from dr4sr.stages.train import TaskSettings
from tests.stored import built, planner, snapshot

SMALL = {"rerank.candidates": 20, "diversify.dppnet.lists": 8, "training.learning_rate": 0.03}
HISTORY = ["budget-tent", "budget-mat"]


@pytest.fixture(scope="module", autouse=True)
def miniature(tiny_log):
    """`demo` is the tiny log, with its categories."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(load, "demo_frame", lambda: tiny_log)
        for name, spec in RERANKERS.items():
            if spec.learner:
                short = replace(spec.learner.schedule, round_steps=3, max_rounds=1)
                learner = replace(spec.learner, schedule=short)
                patch.setitem(RERANKERS, name, replace(spec, learner=learner))
        yield


@pytest.fixture(scope="module")
def plan(miniature, tmp_path_factory):
    return planner(load.load_dataset("demo", load_config().data), tmp_path_factory.mktemp("sets"))


@pytest.fixture(scope="module")
def options(miniature, tiny_recipe):
    return {"data": "demo", "variant": "original", "config": tiny_recipe, "settings": SMALL}


@pytest.fixture(scope="module")
def budgeted(options, tmp_path_factory):
    out = tmp_path_factory.mktemp("budget")
    return dr4sr.train(**options, out=out, diversify="mmr,dpp", max_accuracy_loss="20%")


@pytest.fixture
def run(budgeted, tmp_path):
    return shutil.copytree(budgeted["run"], tmp_path / "run")


def command(capsys, *arguments):
    with pytest.raises(SystemExit, match=r"^0$"):
        main([*map(str, arguments), "--json"])
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("model", ["sasrec", "gru4rec", "fmlp", "gce-gnn", "cl4srec"])
def test_every_model_trains_on_several_targets_under_the_personalizer(plan, tiny_recipe, model):
    settings = {
        "variants.mixed": {"shares": {"original": 1, "drawn": 0.5}, "personalizer": "bilevel"},
        "personalizer": {"warmup_rounds": 0, "interval": 1, "weight_decay": 0, "batch_size": 4},
    }
    config = load_config(recipe=tiny_recipe, settings=settings, model=model, loss="cdsl")
    inputs = built(plan.variant(config, "mixed").inputs)
    config, variant = for_variant(config, "mixed")
    task = TaskSettings.of(config, variant).build(config.model, plan.space.dataset, inputs)
    batch = task.data.sample(8, np.random.default_rng(0))
    assert len(batch.examples) > len(set(batch.examples.rows))
    task.loss(batch).backward()
    assert 0 < task.model.items.weight.grad.norm() < torch.inf
    before = torch.nn.utils.parameters_to_vector(task.personalizer.parameters())
    task.after_step(batch)
    after = torch.nn.utils.parameters_to_vector(task.personalizer.parameters())
    assert 0 < (after - before).norm() < torch.inf


def test_the_kernel_does_not_depend_on_held_out_items(plan, tmp_path):
    dataset, kernel = plan.space.dataset, load_config().dsl.kernel
    other = replace(dataset, whole=dataset.train, validation=dataset.test, test=dataset.validation)
    spaces = plan.space, planner(other, tmp_path).space
    stages = built({n: plan_kernel(space, kernel, 0) for n, space in enumerate(spaces)})
    assert stages[0].key == stages[1].key
    torch.testing.assert_close(*(read_tensors(stage.path / KERNEL) for stage in stages.values()))


@pytest.mark.parametrize(
    ("loss", "read"), [("softmax", False), ("dsl", True), ("binary+dsl", True)]
)
def test_training_depends_on_the_set_settings_only_under_a_set_loss(plan, loss, read):
    configs = (load_config(loss=loss, settings={"dsl.targets": count}) for count in (1, 2))
    assert len({plan.variant(config, "original").key for config in configs}) == 1 + read


@pytest.mark.parametrize(("model", "loss"), [("sasrec", "dsl"), ("melt", "binary+cdsl")])
def test_a_set_loss_learns_and_reports_diversity(options, tmp_path, model, loss):
    result = dr4sr.train(**options, out=tmp_path, model=model, loss=loss)
    stage = StoredRun(tmp_path).model().stage
    assert "kernel" in stage.inputs
    # MELT replaces most embeddings before each round, so only its SASRec's loss falls steadily.
    rounds = (stage.input("base") if model == "melt" else stage).summary["rounds"]
    assert rounds[-1]["loss"] < rounds[0]["loss"]
    plain = result["diversity"]["original"]["methods"]["plain"]["test"]
    assert plain["ndcg@10"] == pytest.approx(result["test"]["ndcg@10"])


def test_the_budget_holds_on_validation_and_recommend_gives_the_lists_that_were_judged(budgeted):
    row = budgeted["diversity"]["original"]
    plain, chosen = (row["methods"][name]["validation"] for name in ("plain", row["chosen"]))
    assert chosen["ndcg@10"] >= 0.8 * plain["ndcg@10"] > 0
    assert chosen["category_coverage@10"] > plain["category_coverage@10"]

    recommender = dr4sr.Recommender.load(budgeted["run"])
    assert recommender.method == row["chosen"]
    split, categories = recommender.dataset.test, recommender.dataset.catalogue.categories
    lists = recommender.lists(split.histories, split.users, 10).items
    covered = np.mean([len({categories[item][0] for item in one}) for one in lists])
    test = row["methods"][row["chosen"]]["test"]
    assert covered / 10 == pytest.approx(test["category_coverage@10"])
    assert (lists == split.targets[:, None]).sum(1).mean() == pytest.approx(test["recall@10"])


@pytest.mark.parametrize("method", RERANKERS)
def test_recommend_and_the_server_diversify_alike(run, capsys, method):
    asked = ["recommend", run, "--history", ",".join(HISTORY), "--deny", "pro-stove"]
    if RERANKERS[method].learner:
        before = snapshot(run)
        with pytest.raises(dr4sr.UserError, match="loading never trains"):
            dr4sr.Recommender.load(run, diversify=method, strength=0.95)
        assert snapshot(run) == before
        command(capsys, "promote", run, "original", "--diversify", method)
    plain = command(capsys, *asked, "--diversify", "off")
    answer = command(capsys, *asked, "--diversify", method, "--strength", "0.95")
    assert "diversify" not in plain
    assert (answer["diversify"], answer["strength"]) == (method, 0.95)
    assert answer["items"] != plain["items"]
    assert len(set(answer["items"]) - {*HISTORY, "pro-stove"}) == 10

    recommender = dr4sr.Recommender.load(run, diversify=method, strength=0.95)
    body = json.dumps({"history": HISTORY, "deny": ["pro-stove"]}).encode()
    (served,) = answer_all(recommender, [read_question(body, recommender)])
    assert served["items"] == answer["items"]
    few = recommender.recommend([], allow=HISTORY)
    assert sorted(few["item"]) == sorted(HISTORY)


def test_each_method_has_a_default_strength_that_changes_lists(options, run):
    rows = dr4sr.train(**options, out=run, diversify="mmr,dpp-cover")["diversity"]["original"]
    plain, *others = rows["methods"].values()
    assert [one["strength"] for one in others] == [0.75, 0.25]
    for one in others:
        assert one["test"]["category_coverage@10"] > plain["test"]["category_coverage@10"]
    assert "Accuracy against" in Path(dr4sr.report(run)["report"]).read_text(encoding="utf-8")


def test_without_a_budget_a_run_is_only_measured(options, run):
    (run / "run.json").unlink()
    result = dr4sr.train(**options, out=run, diversify="dpp-deep,dpp", strength=0.45)
    assert result["diversity"]["original"]["methods"]["dpp"]["strength"] == 0.45
    assert dr4sr.Recommender.load(run).method is None
    with pytest.raises(dr4sr.UserError, match="one of dpp, dpp-deep"):
        dr4sr.Recommender.load(run, strength=0.5)
    assert dr4sr.Recommender.load(run, diversify="dpp").diversity["strength"] == 0.45
    dr4sr.promote(run, "original", max_accuracy_loss=0.2)
    assert dr4sr.Recommender.load(run, max_accuracy_loss=0.2).method in ("dpp", "dpp-deep")


def test_the_choice_outlives_a_later_command_and_a_refit(options, run, tmp_path):
    before = dr4sr.Recommender.load(run).diversity
    dr4sr.train(**options, out=run)
    dr4sr.export(run, "sequences", tmp_path / "export", refit=True)
    assert dr4sr.Recommender.load(run, refitted=True).diversity == before != {}


def test_the_report_plots_each_method(run):
    dr4sr.report(run)
    page = (run / "report.html").read_text(encoding="utf-8")
    assert page.count("Accuracy against diversity under") == 2


def test_a_log_without_categories_goes_by_distance(tiny_run, tmp_path):
    run = shutil.copytree(tiny_run, tmp_path / "run")
    dr4sr.promote(run, "original", max_accuracy_loss="99%")
    assert dr4sr.Recommender.load(run).diversity["strength"] > 0.5


@pytest.mark.parametrize("text", ["2%", " 2 %", "0.02", ".02", "2,0%"])
def test_a_budget_is_read_as_people_type_it(text):
    assert DiversifyConfig(max_accuracy_loss=text).budget == 0.02


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"max_accuracy_loss": "2"}, "such as 2%"),
        ({"max_accuracy_loss": "-2%"}, "such as 2%"),
        ({"diversify": "ddp"}, "Did you mean 'dpp'"),
        ({"strength": 0.5}, "needs a method"),
        ({"diversify": "dpp", "strength": 2}, "from 0 to 1"),
        ({"strength": 0.5, "max_accuracy_loss": "2%"}, "not both"),
        ({"diversify": "dpp-cover"}, "no categories"),
        ({"diversify": "dpp", "model": "popularity"}, "no embeddings"),
        ({"diversify": "dpp", "settings": {"rerank.features": "both"}}, "no categories"),
    ],
)
def test_a_mistake_is_refused_before_training(tiny_log, tmp_path, given, message):
    with pytest.raises(dr4sr.UserError, match=message):
        dr4sr.train(tiny_log, "original", out=tmp_path, **given)
    assert not list(tmp_path.glob("stages/*-????????????????"))


def test_simulate_gives_each_agents_rounds_over_seeds(tiny_recipe, run, capsys):
    settings = SMALL | {"simulate.rounds": 3, "simulate.d2rl.episodes": 1}
    arguments = ["simulate", "demo", "--config", tiny_recipe, "--out", run, "--seeds", 2]
    arguments += [f"--set={key}={value}" for key, value in settings.items()]
    agents = command(capsys, *arguments)["agents"]
    assert set(agents) == {"d2rl", "d2rl-untrained", "c2ucb", "static"}
    for precision in (agent["precision"] for agent in agents.values()):
        assert (len(precision["by_round"]), len(set(precision["by_seed"]))) == (3, 2)
    with pytest.raises(SystemExit, match=r"^0$"):
        main(list(map(str, arguments)))
    assert f"{agents['c2ucb']['precision']['mean']:.3f}" in capsys.readouterr().out
