import re

import pytest

from dr4sr.config.load import for_variant, load_config, parse_assignments
from dr4sr.errors import UserError

RECIPE = "preset: quick\ndata:\n  user: 007\n  item: clé\ntraining:\n  learning_rate: 2e-3\n"


@pytest.fixture
def load(tmp_path):
    def from_content(content, *assignments, **options):
        path = tmp_path / "recipe.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_config(recipe=path, settings=parse_assignments(assignments), **options)

    return from_content


@pytest.mark.parametrize(
    "content",
    [
        RECIPE,
        RECIPE.encode("utf-8-sig"),
        RECIPE.encode("utf-16"),
        RECIPE.replace("\n", "\r\n"),
        RECIPE.replace(" ", "\xa0"),
        RECIPE.replace("learning_rate", "Learning-Rate").replace("quick", "Quick"),
        RECIPE.replace("training:\n  ", "mining:\ntraining."),
    ],
    ids=["plain", "bom", "utf-16", "crlf", "no-break spaces", "spelling", "dotted"],
)
def test_a_recipe_as_people_save_it(load, content):
    settings = {"data.user": "007", "data.item": "clé", "training.learning_rate": 0.002}
    config = load(content)
    assert config == load_config("quick", settings=settings)
    assert (config.data.user, config.training.learning_rate) == ("007", 0.002)


def test_options_beat_settings_which_beat_the_recipe_which_beats_the_preset(load):
    recipe = "preset: paper\nmining: {alpha: 3, beta: 3}\ndecoding: {gamma: 0.5}\n"
    config = load(recipe, "mining.alpha=4", "mining.beta=4", beta=6)
    assert (config.mining.alpha, config.mining.beta, config.decoding.gamma) == (4, 6, 0.5)
    assert config.loss.name == "binary"
    assert load(recipe, preset="quick").preset == "quick"


def test_the_later_of_two_spellings_wins(load):
    config = load("training: {max-rounds: 7}", "training.max_rounds=9", preset="paper")
    assert config.training.max_rounds == 9


def test_a_batch_size_replaces_the_presets_batch_events(load):
    assert load("", "training.batch_size=32").training.batch_events is None
    assert load("training: {batch_events: 90, batch_size: 32}").training.batch_events == 90


def test_a_variants_settings_hold_for_it_alone(load):
    config = load("variants: {wide: {shares: {original: 1}, settings: {model.width: 96}}}")
    assert for_variant(config, "wide")[0].model.width == 96
    assert for_variant(config, "original")[0] == config


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("minning: {alpha: 3}", "'minning.alpha'. Did you mean 'mining.alpha'?"),
        ("alpha: 3", "Did you mean 'mining.alpha'?"),
        ("mining: {alpha: 2.5}", "mining.alpha must be a whole number, not '2.5'"),
        ("mining: {alpha: 99}", "mining.alpha must be from 2 to 10"),
        ("mining: 3", "mining must be a section"),
        ("decoding:\n  gamma: 0,5", "decoding.gamma must be a number, not '0,5'"),
        ("decoding: {gamma: nan}", "decoding.gamma must be a number"),
        ("preset: papr", "Did you mean 'paper'?"),
        ("variants: {mine: {share: {}}}", "Did you mean 'variants.mine.shares'?"),
        ("seed: 1\nseed: 2", "line 2 is not valid YAML: 'seed' is set twice"),
        ("mining:\n\talpha: 3", "Use spaces, not tabs"),
        ("- seed", "`name: value` lines"),
        ("data: {item: clé}".encode("latin-1"), "Save it as UTF-8"),
        ("seed: " + "[" * 30 + "]" * 30, "past the limits"),
    ],
)
def test_a_bad_recipe_is_refused_with_its_cause(load, content, message):
    with pytest.raises(UserError, match=re.escape(message)):
        load(content)
