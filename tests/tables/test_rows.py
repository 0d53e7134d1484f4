from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

from dr4sr.config.load import load_config, resolve
from dr4sr.errors import UserError
from dr4sr.evaluation.metrics import METRICS
from dr4sr.tables import plan
from dr4sr.tables.plan import TABLES, Cell, Line, configure_cell
from dr4sr.tables.ranks import read_scores
from dr4sr.tables.rows import append_row, published, read_rows

LINE = Line("toys", "sasrec", 'paper[personalizer.exempt=["a","b"]]', "dr4sr")
RANKS = np.array([21, 1, 21, 21])
FIGURES = dict.fromkeys(METRICS, 0.25)


def lines_of(table, config):
    return plan.lines_of(table, dict.fromkeys(table.datasets, config))


def test_writers_side_by_side_lose_and_repeat_no_row(tmp_path):
    path, cells = tmp_path / "rows.csv", [Cell(LINE, seed) for seed in range(12)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda cell: append_row(path, cell, RANKS, 1, "abc"), cells * 2))
    assert read_rows(path) == dict.fromkeys(cells, FIGURES)
    assert len(path.read_text().splitlines()) == 13


def test_rows_saved_by_a_spreadsheet_can_be_added_to(tmp_path):
    path = tmp_path / "rows.csv"
    append_row(path, Cell(LINE, 0), RANKS, 1, "abc")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().strip().replace(b"\n", b"\r\n"))
    append_row(path, Cell(LINE, 1), RANKS, 1, "abc")
    assert [cell.seed for cell in read_rows(path)] == [0, 1]


def test_another_file_or_a_broken_row_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "rows.csv"
    append_row(path, Cell(LINE, 0), RANKS, 1, "abc")
    for text, cause in ((path.read_text() + "toys,fmlp\n", "line 3"), ("a,b\n", "first line")):
        path.write_text(text)
        with pytest.raises(UserError, match=cause):
            append_row(path, Cell(LINE, 1), RANKS, 1, "abc")
        assert path.read_text() == text


def test_ranks_stand_only_for_the_row_that_they_give(tmp_path):
    path, cell = tmp_path / "rows.csv", Cell(LINE, 0)
    append_row(path, cell, RANKS, 1, "abc")
    append_row(path, cell, RANKS[::-1], 1, "late")
    assert append_row(path, cell, RANKS + 1, 1, "later") == pytest.approx(FIGURES, abs=1e-6)
    assert read_scores(path, cell, FIGURES).tolist() == [0, 1, 0, 0]
    assert read_scores(path, cell, FIGURES | {"ndcg@10": 0.26}) is None
    assert read_scores(path, Cell(LINE, 1), FIGURES) is None


def test_damaged_or_newer_ranks_are_refused(tmp_path):
    path, cell = tmp_path / "rows.csv", Cell(LINE, 0)
    append_row(path, cell, RANKS, 1, "abc")
    [file] = (tmp_path / "rows.ranks").iterdir()
    pq.write_table(pq.read_table(file).replace_schema_metadata({"format": "2"}), file)
    with pytest.raises(UserError, match="has format 2"):
        read_scores(path, cell, FIGURES)
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(UserError, match="is damaged"):
        read_scores(path, cell, FIGURES)


def test_every_published_figure_has_a_cell():
    lines = [one for t in ("table3", "table4") for one in lines_of(TABLES[t], load_config("paper"))]
    ours = {(one.dataset, one.model, one.variant) for one in lines}
    swept = {key for key in published() if "@" in key[2]}
    assert {key for key in ours if key[1] not in ("popularity", "rules")} == set(
        published()
    ) - swept
    assert {variant for *_, variant in swept} < set(TABLES["sweeps"].variants)


@pytest.mark.parametrize(
    ("settings", "mark"),
    [
        ({"device": "cpu", "jobs": 2, "seed": 4, "training.patience": "20"}, "paper"),
        ({"training.max_rounds": 9}, "paper[training.max_rounds=9]"),
        ({"model.args.dropout": "0.1"}, "paper[model.args.dropout=0.1]"),
        ({"variants.dr4sr.shares.mined": 3}, "paper[variants.dr4sr.shares.mined=3.0]"),
    ],
)
def test_only_settings_that_change_a_result_mark_the_preset(settings, mark):
    lines = lines_of(TABLES["sweeps"], load_config("paper", settings=settings))
    assert {line.preset for line in lines} == {mark}


def test_the_sweeps_vary_k_and_gamma():
    base = load_config("paper")
    configs = [configure_cell(base, Cell(line, 0))[0] for line in lines_of(TABLES["sweeps"], base)]
    assert {one.regenerator.memories for one in configs} == {1, 3, 5, 7, 9}
    assert {one.decoding.gamma for one in configs} == {0, 0.25, 0.5, 0.75, 1}


def test_a_users_model_is_marked_with_its_code(tmp_path):
    marks = set()
    for factor in (1, 2):
        path = tmp_path / f"Mine{factor}.py"
        path.write_text(
            "import dr4sr\nclass Mine(dr4sr.Encoder):\n"
            f"    def forward(self, x, batch):\n        return {factor} * x\n"
        )
        table = replace(TABLES["table4"], models=(f"{path}:Mine",))
        marks |= {line.preset for line in lines_of(table, load_config("paper"))}
    assert len({mark.partition("code=")[2] for mark in marks} - {""}) == 2


def test_a_presets_settings_for_a_benchmark_are_no_change_and_yield_to_the_users():
    configs = {name: resolve({"preset": "paper"}, name) for name in ("toys", "beauty")}
    assert [config.mining.beta for config in configs.values()] == [2, 5]
    assert {line.preset for line in plan.lines_of(TABLES["table4"], configs)} == {"paper"}
    assert resolve({"preset": "paper", "mining.beta": 3}, "beauty").mining.beta == 3
