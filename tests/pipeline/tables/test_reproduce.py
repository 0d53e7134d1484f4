import csv
import json
import shutil

import pytest

import dr4sr
from dr4sr.cli import main
from dr4sr.pipeline import variants
from dr4sr.pipeline.tables import cells

HEADER = "dataset,model,preset,variant,seed,recall@10,recall@20,ndcg@10,ndcg@20,seconds,commit"


def rows_in(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture
def reproduce(tiny_log, tiny_recipe, tiny_run, tmp_path, monkeypatch):
    """In a folder that `run` has used, with the tiny log standing in for the demo."""
    shutil.copytree(tiny_run, tmp_path / "demo")
    load = cells.load_dataset
    monkeypatch.setattr(cells, "load_dataset", lambda _, config: load(tiny_log, config))
    shared = {"datasets": "demo", "models": "sasrec", "config": tiny_recipe, "out": tmp_path}
    return lambda table, **options: dr4sr.reproduce(table, **shared | options)


def test_cells_share_the_stages_and_figures_of_run(reproduce, tmp_path, capsys):
    stages = set(tmp_path.glob("demo/stages/*-*"))
    result = reproduce("table3")
    assert capsys.readouterr().err.startswith("Plan: 3 of 3 cells")
    assert set(tmp_path.glob("demo/stages/*-*")) == stages
    assert (tmp_path / "rows.csv").read_text().splitlines()[0] == HEADER
    run = json.loads((tmp_path / "demo/run.json").read_text())
    for line in result["lines"]:
        assert line["ours"] == pytest.approx(run["variants"][line["variant"]]["test"], abs=1e-6)
    found = {one["variant"]: one["high"] for one in result["comparisons"]}
    assert found == {name: one["high"] for name, one in run["comparisons"].items()}


def test_an_interrupted_table_goes_on_from_its_last_cell(reproduce, tmp_path, monkeypatch):
    train, asked = variants.train_variant, []

    def interrupted_once(context, name):
        asked.append(name)
        if len(asked) == 2:
            raise KeyboardInterrupt
        return train(context, name)

    monkeypatch.setattr(variants, "train_variant", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        reproduce("table3")
    assert len(rows_in(tmp_path / "rows.csv")) == 1
    reproduce("table3")
    assert asked == ["original", "dr4sr", "dr4sr", "dr4sr+"]


def test_a_capped_cell_stands_apart_from_the_plain_one(reproduce, tmp_path):
    reproduce("table3", variants="original")
    result = reproduce("table3", variants="original", settings={"training.max_rounds": 1})
    plain, capped = rows_in(tmp_path / "rows.csv")
    assert " training.max_rounds=1" in capped["preset"]
    assert plain["ndcg@20"] != capped["ndcg@20"]
    assert [line["seeds"] for line in result["lines"]] == [1, 1]


def test_controls_answer_four_questions_from_the_saved_ranks(reproduce, tmp_path):
    answers = reproduce("controls", seeds=1)["comparisons"]
    assert [(one["variant"], one["against"]) for one in answers] == [
        ("dr4sr", "duplicated"),
        ("dr4sr", "mined"),
        ("dr4sr", "random"),
        ("dr4sr+", "fixed-weights"),
    ]
    score = {row["variant"]: float(row["ndcg@20"]) for row in rows_in(tmp_path / "rows.csv")}
    for one in answers:
        assert one["mean"] == pytest.approx(score[one["variant"]] - score[one["against"]], abs=2e-6)
    assert "(provisional)" in (tmp_path / "controls.md").read_text()
    shutil.rmtree(tmp_path / "demo/stages")
    assert reproduce("controls", train=False)["comparisons"] == answers
    shutil.rmtree(tmp_path / "rows.ranks")
    answers = reproduce("controls", train=False)["comparisons"]
    assert ["verdict" in one for one in answers] == [False] * 4


def test_saved_rows_are_printed_beside_the_paper_without_training(tmp_path, capsys):
    rows = tmp_path / "saved.csv"
    rows.write_text(
        f"{HEADER}\n"
        "toys,gce-gnn,paper,original,0,.1,.2,.03,.04,1,abc\n"
        "toys,gce-gnn,paper,original,1,.1,.2,.03,.05,1,abc\n"
        "toys,gce-gnn,default,dr4sr,0,.9,.9,.9,.9,1,abc\n"
        "toys,gce-gnn,paper[training.max_rounds=9],dr4sr+,0,.1,.2,.03,.06,1,abc\n"
    )
    narrowed = ["--datasets", "toys", "--models", "gce-gnn", "--out", str(tmp_path)]
    with pytest.raises(SystemExit, match="0"):
        main(["reproduce", "table3", "--no-train", "--rows", str(rows), *narrowed])
    assert "0.0450 [0.0469]  95.9%" in capsys.readouterr().out
    figures = [(row["ndcg@20"], row["paper ndcg@20"]) for row in rows_in(tmp_path / "table3.csv")]
    assert figures == [("0.045", "0.0469"), ("", "0.0498"), ("0.06", "0.0521")]
    assert "| dr4sr+ (1) | 1 |" in (tmp_path / "table3.md").read_text()
    latex = (tmp_path / "table3.tex").read_text()
    assert r"(1) Run with training.max\_rounds=9." in latex
    assert r"95.9\% \\" in latex


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        ("table5", {}, "Unknown table"),
        ("table3", {"datasets": "toy"}, "Did you mean 'toys'"),
        ("table3", {"models": "sasrec,sasrek"}, "Did you mean 'sasrec'"),
        ("table3", {"models": "sasrek", "train": False}, "Did you mean 'sasrec'"),
        ("table3", {"variants": "dr5sr"}, "Unknown variant"),
        ("sweeps", {"variants": "dr4sr@k=0"}, "regenerator.memories must be"),
        ("table4", {"models": "melt"}, "No cell is left"),
        ("table3", {"train": False}, "no saved rows"),
    ],
)
def test_a_mistake_is_refused_before_any_cell(reproduce, tmp_path, table, options, cause):
    with pytest.raises(dr4sr.UserError, match=cause):
        reproduce(table, **options)
    assert not (tmp_path / "rows.csv").exists()
