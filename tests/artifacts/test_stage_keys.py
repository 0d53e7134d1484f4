import pytest

from dr4sr.artifacts.store import Stage, Store
from dr4sr.config.schema import MiningConfig
from dr4sr.errors import UserError

STAGE = Stage("mine", 1, {"train": "abc", "mining": MiningConfig(alpha=3)})


def write(folder):
    (folder / "output").write_text("whole")
    return {"count": 5}


def test_a_key_follows_the_version_and_the_dependencies_but_not_their_order():
    assert Stage("mine", 1, dict(reversed(STAGE.depends.items()))).key == STAGE.key
    others = [
        Stage("mine", 2, STAGE.depends),
        Stage("mine", 1, STAGE.depends | {"train": "abd"}),
        Stage("mine", 1, STAGE.depends | {"mining": MiningConfig(alpha=4)}),
    ]
    assert len({stage.key for stage in (STAGE, *others)}) == 4


def test_an_output_appears_only_when_whole_and_is_then_reused(tmp_path):
    def interrupted(folder):
        (folder / "output").write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Store(tmp_path).get(STAGE, interrupted)
    assert not (tmp_path / "stages" / STAGE.key).exists()
    Store(tmp_path).get(STAGE, write)
    reused = Store(tmp_path).get(STAGE, lambda folder: pytest.fail("built twice"))
    assert (reused.summary, (reused.path / "output").read_text()) == ({"count": 5}, "whole")


def test_an_altered_output_is_not_used(tmp_path):
    (Store(tmp_path).get(STAGE, write).path / "output").write_text("wholE")
    with pytest.raises(UserError, match="damaged"):
        Store(tmp_path).get(STAGE, write)
