"""The recipes in configs/ and the scripts in pipelines/."""

import runpy
from pathlib import Path

import pytest

from dr4sr.config.load import load_config
from dr4sr.data.load import load_dataset
from tests.stored import planner

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("recipe", sorted(ROOT.glob("configs/*.yaml")), ids=lambda path: path.name)
def test_a_recipe_is_valid_and_changes_something(recipe, tiny_log, tmp_path):
    config = load_config(recipe=recipe)
    assert config != load_config(config.preset)
    plan = planner(load_dataset(tiny_log, load_config().data), tmp_path)
    keys = {plan.variant(config, name).key for name in config.run.variants}
    assert len(keys) == len(config.run.variants)


@pytest.mark.parametrize("script", sorted(ROOT.glob("pipelines/*.py")), ids=lambda path: path.name)
def test_a_script_is_the_command_that_it_is_named_after(script, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [str(script), "--help"])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(str(script), run_name="__main__")
    assert f"Usage: dr4sr {script.stem.partition('_')[2]} " in capsys.readouterr().out
