"""The search for a dropout, on made-up validation scores."""

import pytest

from dr4sr.config.load import for_variant, load_config
from dr4sr.data.load import load_dataset
from dr4sr.experiment import search
from tests.stored import planner


def dropout_of(stage):
    return stage.depends["model"]["args"]["dropout"]


@pytest.mark.parametrize(
    ("variant", "peak", "tried", "pruned"),
    [
        ("original", 0.5, [0.5, 0.3], [0.3]),
        ("original", 0.3, [0.5, 0.3, 0.1], [0.3, 0.1]),
        ("original", 0.1, [0.5, 0.3, 0.1], [0.3, 0.1]),
        ("taught", 0.5, [0.3, 0.1, 0.5], [0.1]),
        ("taught", 0.3, [0.3, 0.1, 0.5], [0.1]),
        ("taught", 0.1, [0.3, 0.1], [0.1]),
    ],
)
def test_it_finds_the_peak_from_any_start(
    tiny_log, tmp_path, monkeypatch, variant, peak, tried, pruned
):
    config, built = load_config(), []
    plan = planner(load_dataset(tiny_log, config.data), tmp_path)
    monkeypatch.setattr(search, "best_score", lambda stage: -abs(dropout_of(stage) - peak))
    chosen, best = search.search_dropout(plan, config, [variant], built.append)
    assert list(map(dropout_of, built)) == tried
    # More dropout learns more slowly, so such a trial must never be pruned.
    assert [dropout_of(stage) for stage in built if "rival" in stage.inputs] == pruned
    assert for_variant(chosen, variant)[0].model.args["dropout"] == peak
    assert dropout_of(best[variant]) == peak
