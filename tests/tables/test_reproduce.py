import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from matplotlib.axes import Axes

import dr4sr
from dr4sr.cli.main import main
from dr4sr.config.load import for_variant, resolve
from dr4sr.tables import reproduce as cells
from dr4sr.tables.plan import Cell, Line, configure_cell
from dr4sr.tables.rows import append_row

HEADER = "dataset,model,preset,variant,seed,recall@10,recall@20,ndcg@10,ndcg@20,seconds,commit"


def rows_in(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture
def reproduce(tiny_log, tiny_recipe, tiny_run, tmp_path, monkeypatch):
    """In a folder that `run` has used, with the tiny log standing in for the demo."""
    shutil.copytree(tiny_run, tmp_path / "demo")
    load = cells.load_dataset
    monkeypatch.setattr(
        cells,
        "load_dataset",
        lambda name, config: load(tiny_log if name == "demo" else name, config),
    )
    shared = {"datasets": "demo", "models": "sasrec", "config": tiny_recipe, "out": tmp_path}
    return lambda table, **options: dr4sr.reproduce(table, **shared | options)


def test_cells_share_the_stages_and_figures_of_run(reproduce, tmp_path, capsys):
    stages = set(tmp_path.glob("demo/stages/*-*"))
    result = reproduce("table3")
    assert capsys.readouterr().err.startswith("3 of 3 cells")
    assert set(tmp_path.glob("demo/stages/*-*")) == stages
    assert (tmp_path / "rows.csv").read_text().splitlines()[0] == f"{HEADER},validation ndcg@20"
    run = json.loads((tmp_path / "demo/run.json").read_text())
    for line in result["lines"]:
        assert line["ours"] == pytest.approx(run["variants"][line["variant"]]["test"], abs=1e-6)
    found = {one["variant"]: one["high"] for one in result["comparisons"]}
    expected = {name: one["high"] for name, one in run["comparisons"].items()}
    assert found == pytest.approx(expected, rel=1e-12)


def test_an_interrupted_table_goes_on_from_its_last_cell(reproduce, tmp_path, monkeypatch):
    append, asked = cells.append_row, []

    def interrupted_once(path, cell, *figures):
        asked.append(cell.line.variant)
        if len(asked) == 2:
            raise KeyboardInterrupt
        return append(path, cell, *figures)

    monkeypatch.setattr(cells, "append_row", interrupted_once)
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


@pytest.mark.parametrize(
    ("model", "variant", "section", "key", "value"),
    [
        ("gru4rec", "original", "training", "weight_decay", 0.5),
        ("cml", "original", "loss", "margin", 2),
        ("sasrec", "no-diversity", "regenerator", "memories", 3),
    ],
)
def test_a_point_wins_over_the_settings_of_its_model_and_variant(
    model, variant, section, key, value
):
    cell = Cell(Line("toys", model, "paper", f"{variant}@{section}.{key}={value}"), 0)
    config, _ = for_variant(*configure_cell(resolve({"preset": "paper"}), cell))
    assert getattr(getattr(config, section), key) == value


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
        ("sweeps", {"variants": "dr4sr@data.max_missing=1"}, "data.max_missing=1 with --set"),
        ("table4", {"models": "melt"}, "No cell is left"),
        ("table3", {"train": False}, "no saved rows"),
    ],
)
def test_a_mistake_is_refused_before_any_cell(reproduce, tmp_path, table, options, cause):
    with pytest.raises(dr4sr.UserError, match=cause):
        reproduce(table, **options)
    assert not (tmp_path / "rows.csv").exists()


def save_rows(path, dataset, variant, hits_by_seed):
    for seed, hits in enumerate(hits_by_seed):
        cell = Cell(Line(dataset, "sasrec", "paper", variant), seed)
        append_row(path, cell, np.where(np.arange(1000) < hits, 1, 21), 1, "abc")


def test_the_table_for_a_paper_has_deviations_bold_stars_and_the_improvement(tmp_path):
    for variant, hits in {
        "original": [100, 102],
        "dr4sr": [200, 204],
        "dr4sr+": [101, 103],
    }.items():
        save_rows(tmp_path / "rows.csv", "toys", variant, hits)
    options = {"datasets": "toys,yelp", "models": "sasrec", "train": False, "out": tmp_path}

    def last_toys_column(**more):
        dr4sr.reproduce("table3", **options, **more)
        rows = (tmp_path / "table3-paper.md").read_text().splitlines()[-4:]
        assert all(row.endswith("|  " * 4 + "|") for row in rows) or more
        return [row.split(" | ")[5] for row in rows]

    expected = ["0.1010 ± 0.0014", r"**0.2020 ± 0.0028\***", "0.1020 ± 0.0014", "+100.0%"]
    assert last_toys_column() == expected
    assert r"\textbf{0.2020 $\pm$ 0.0028}$^{*}$" in (tmp_path / "table3-paper.tex").read_text()
    assert last_toys_column(published=True)[0] == "0.1010 ± 0.0014 [0.0448]"


def test_a_figure_whose_rivals_were_not_run_is_not_bold(tmp_path):
    save_rows(tmp_path / "rows.csv", "toys", "original", [100])
    dr4sr.reproduce("table3", datasets="toys", models="sasrec", train=False, out=tmp_path)
    assert "| 0.1000 |" in (table := (tmp_path / "table3-paper.md").read_text())
    assert "**" not in table


def test_a_baseline_is_measured_at_the_points_of_a_sweep(tiny_log, tmp_path):
    tiny_log.to_csv(log := tmp_path / "log.csv", index=False)
    points = [f"original@model.args.ridge={ridge}" for ridge in (0.1, 100)]
    lines = dr4sr.reproduce(
        "table3", datasets=[log], models="inf-ae", variants=[*points, "dr4sr@k=3"], out=tmp_path
    )["lines"]
    assert [line["variant"] for line in lines] == points
    assert lines[0]["ours"] != lines[1]["ours"]


def test_the_sweeps_are_drawn_beside_the_published_points(tmp_path, monkeypatch):
    drawn, real = {}, Axes.errorbar

    def errorbar(axes, x, y, *more, **style):
        drawn[axes.get_xlabel()[0], style["label"]] = dict(zip(x, y, strict=True))
        return real(axes, x, y, *more, **style)

    monkeypatch.setattr(Axes, "errorbar", errorbar)
    for point, hits in {"k=3": 40, "k=1": 30, "gamma=0.5": 50}.items():
        save_rows(tmp_path / "rows.csv", "toys", f"dr4sr@{point}", [hits])
    dr4sr.reproduce("sweeps", train=False, out=tmp_path)
    assert drawn["K", "sasrec on dr4sr, test"] == {1: 0.03, 3: 0.04}
    assert drawn["γ", "sasrec on dr4sr, test"] == {0.5: 0.05}
    assert drawn["K", "published"][5] == 0.0504
    assert (tmp_path / "sweeps.png").read_bytes().startswith(b"\x89PNG")


def test_rows_of_a_users_log_stand_only_for_that_data(tiny_log, tmp_path):
    log, scores = tmp_path / "Toys.csv", []
    for rows in (tiny_log, tiny_log, tiny_log[: len(tiny_log) // 2]):
        rows.to_csv(log, index=False)
        (line,) = dr4sr.reproduce("table3", datasets=[log], models="rules", out=tmp_path)["lines"]
        assert line["dataset"].startswith("Toys@") and not line["paper"]
        scores.append(line["ours"]["ndcg@20"])
    assert scores[0] == scores[1] != scores[2]
    assert len(rows_in(tmp_path / "rows.csv")) == 2


def test_augmentations_get_the_search_and_show_validation(tiny_log, tiny_recipe, tmp_path):
    tiny_log.to_csv(log := tmp_path / "log.csv", index=False)
    options = {
        "config": tiny_recipe,
        "variants": "original,crop",
        "settings": {"run.dropouts": [0.1]},
    }
    table = dr4sr.reproduce("augmentations", datasets=[log], out=tmp_path, **options)
    run = dr4sr.run(log, out=tmp_path / "log", **options)
    for line in table["lines"]:
        found = run["variants"][line["variant"]]
        assert "run.dropouts=0.1" in line["preset"]
        assert line["validation"]["ndcg@20"] == pytest.approx(
            found["validation"]["ndcg@20"], abs=1e-6
        )
        assert line["ours"] == pytest.approx(found["test"], abs=1e-6)
    assert len(list(tmp_path.glob("log/stages/train-*"))) == 4


def test_only_the_papers_own_tables_stand_beside_its_figures(tmp_path):
    results = Path(__file__).parents[2] / "benchmarks/results"
    for name, rows in (("augmentations", "augmentations.csv"), ("table3", "accuracy.csv")):
        table = dr4sr.reproduce(name, train=False, rows=results / rows, out=tmp_path)
        assert any(line["paper"] for line in table["lines"]) == (name == "table3")
        assert ("of paper" in (tmp_path / f"{name}.md").read_text()) == (name == "table3")
