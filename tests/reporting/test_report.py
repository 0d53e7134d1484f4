import html
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import dr4sr
from dr4sr.artifacts.files import read_json, read_table, read_tensors, write_json
from dr4sr.cli.main import main
from dr4sr.config.load import load_config
from dr4sr.evaluation.metrics import per_user
from dr4sr.experiment.evidence import Evidence
from dr4sr.reporting.axis import Axis
from dr4sr.reporting.sections import SECTIONS, data, examples, slices, weights
from dr4sr.reporting.study import Study
from dr4sr.training.personalizer import Personalizer


@pytest.fixture(autouse=True)
def converged(monkeypatch):
    """The tiny trainings end at their cap, where a report gives no verdict."""
    monkeypatch.setattr(Evidence, "unconverged", lambda *_: [])


@pytest.fixture(scope="module")
def tiny_run(tiny_log, tiny_recipe, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Evidence, "unconverged", lambda *_: [])
        return Path(
            dr4sr.run(tiny_log, config=tiny_recipe, out=tmp_path_factory.mktemp("run"))["run"]
        )


@pytest.fixture
def run(tiny_run, tmp_path):
    return shutil.copytree(tiny_run, tmp_path / "run")


def sections_of(run):
    """The words of each section."""
    found = re.findall(
        r'<section id="(\w+)">(.*?)</section>', (run / "report.html").read_text(), re.S
    )
    return {
        name: " ".join(html.unescape(re.sub("<.*?>", "", body)).split()) for name, body in found
    }


def edit_record(run, change):
    record = read_json(run / "run.json")
    change(record)
    write_json(run / "run.json", record)
    dr4sr.report(run)


def test_run_writes_the_report_that_a_moved_folder_gives_again(tiny_run, run, capsys):
    assert list(sections_of(run))[:1] == ["verdict"]
    assert {"curves", "slices", "data", "examples", "weights", "time"} < set(sections_of(run))
    assert set(sections_of(run)) <= {name for name, *_ in SECTIONS}
    (run / "report.html").unlink()
    (run / "stages/train-0000000000000000").mkdir()
    with pytest.raises(SystemExit, match="0"):
        main(["report", str(run), "--json"])
    assert json.loads(capsys.readouterr().out) == {"report": str(run / "report.html")}
    assert (run / "report.html").read_text() == (tiny_run / "report.html").read_text()


def test_the_verdict_is_the_one_that_run_gave(tiny_run):
    study, text = Study(tiny_run), sections_of(tiny_run)["verdict"]
    gain = study.record.comparisons[study.evidence.subject]
    assert " ".join(study.record.summary.split()) in text
    assert gain["verdict"] in text.lower()
    assert "provisional" in text


def test_another_reference_also_shows_the_difference_from_the_original(run, tiny_log, tiny_recipe):
    settings = {"run.reference": "duplicated"}
    result = dr4sr.run(tiny_log, config=tiny_recipe, out=run, settings=settings)
    assert result["comparisons"]["dr4sr"]["against"] == "duplicated"
    assert result["against_original"]["dr4sr"]["against"] == "original"
    sections = sections_of(run)
    assert re.search("(for|against) duplicated.*(for|against) original", sections["verdict"])
    assert "Does regeneration beat training as long" in sections["variants"]


def test_drawn_targets_count_in_the_training_set(run, tiny_log, tiny_recipe):
    only_drawn = {"variants.drawn.shares.thinned": 0}
    dr4sr.run(tiny_log, config=tiny_recipe, out=run, variants="drawn", settings=only_drawn)
    found = data.before_and_after(Study(run))
    assert found["after"]["drawn"]["sequences"] == found["before"]["sequences"]
    assert found["after"]["drawn"]["sources"]["drawn"] > 0
    assert "examples" not in sections_of(run)


def test_the_settings_shown_repeat_the_run(tiny_run, tmp_path):
    shown = re.search("<pre.*?>(.*?)</pre>", (tiny_run / "report.html").read_text(), re.S)[1]
    (tmp_path / "recipe.yaml").write_text(html.unescape(shown))
    assert load_config(recipe=tmp_path / "recipe.yaml") == Study(tiny_run).config


def test_a_users_model_is_not_imported(run):
    edit_record(run, lambda record: record["config"]["model"].update(name="gone.py:Mine"))
    assert "gone.py:Mine on dr4sr+" in sections_of(run)["weights"]


def test_a_baseline_trained_alone_has_no_verdict_and_no_curves(tiny_log, tmp_path):
    result = dr4sr.train(tiny_log, "original", model="popularity", out=tmp_path)
    dr4sr.report(tmp_path)
    sections = sections_of(tmp_path)
    assert not {"curves", "slices", "examples", "weights"} & set(sections)
    assert "No other data to compare with" in sections["verdict"]
    assert f"{result['test']['ndcg@20']:.4f}" in sections["verdict"]


def test_other_models_in_the_folder_get_a_heat_map(run, tiny_log, tiny_recipe):
    dr4sr.train(tiny_log, "dr4sr+", model="gru4rec", config=tiny_recipe, out=run)
    ours, other = weights.heat_maps(Study(run))
    assert ours["title"] == "sasrec on dr4sr+"
    assert other["title"].startswith("gru4rec")
    assert ours["users"] == other["users"]
    assert ours["weights"] != other["weights"]


@torch.no_grad()
def test_the_heat_map_holds_each_prefixs_weight(tiny_run):
    study = Study(tiny_run)
    (shown,), model = weights.heat_maps(study), study.scorer("dr4sr+")
    personalizer = Personalizer(model.width, study.config.personalizer).eval()
    stage = study.first("dr4sr+").stage
    personalizer.load_state_dict(read_tensors(stage.path / "personalizer.safetensors"))
    assert len(shown["users"]) == 25
    assert shown["variance"] == pytest.approx(np.concatenate(shown["weights"]).var())
    items, train = study.dataset.train[shown["users"][3]][-21:].tolist(), study.dataset.train
    prefixes = train.from_lists([items[:end] for end in range(1, len(items))])
    assert personalizer(model.encode(prefixes)).tolist() == pytest.approx(shown["weights"][3])


def test_the_groups_gains_add_up_to_the_whole(tiny_run):
    study = Study(tiny_run)
    found = slices.slices(study)
    ours, theirs = (study.first(n).stage.ranks("test") for n in ("dr4sr", "original"))
    total = (per_user(ours, "ndcg@20") - per_user(theirs, "ndcg@20")).sum()
    for title, gains in found["charts"]["dr4sr"][0].items():
        members = found["members"][title]
        assert (sum(members.values()) == 1).all()
        assert sum(g.mean * members[label].sum() for label, g in gains.items()) == pytest.approx(
            total
        )
    assert list(slices.groups(np.array([3, 3, 3, 3, 3, 3, 5, 9]))) == ["3", "5–9"]


def test_lengths_coverage_and_examples_are_those_of_the_regenerated_set(tiny_run):
    study, rows = Study(tiny_run), read_table(tiny_run / "regenerated.parquet").to_pylist()
    after, sequences = data.before_and_after(study)["after"]["dr4sr"], [r["items"] for r in rows]
    assert after["sequences"] == len(rows)
    assert after["lengths"]["6–7"] == pytest.approx(np.mean([len(s) in (6, 7) for s in sequences]))
    targets = {item for one in sequences for item in one[1:]}
    assert after["covered"] == pytest.approx(len(targets) / len(study.dataset.items))
    for example in examples.examples(study)["shown"]:
        assert len(example["outputs"]) == 3
        for output in (one for one in example["outputs"] if len(one) >= 2):
            assert set(output[:2]) <= set(example["source"])
            assert [study.dataset.items.ids[item] for item in output] in sequences


@pytest.mark.parametrize("values", [[0], [0.047], [-0.003, 0.011], [-1e-7], [8, 24_000]])
def test_an_axis_covers_its_values_with_distinct_labels(values):
    axis = Axis(values)
    assert all(0 <= axis.place(value) <= 100 for value in (0, *values))
    assert 2 <= len({axis.label(tick) for tick in axis.ticks}) == len(axis.ticks) <= 6
