from dataclasses import replace

import pytest

from dr4sr.config.schema import MiningConfig
from dr4sr.errors import UserError
from dr4sr.experiment.build import build
from dr4sr.runs.store import Store
from dr4sr.stages.stage import Stage, Workspace

BUILT = []


def write(job, text="whole", **_):
    BUILT.append(job.title)
    (job.folder / "output").write_text(text)
    return {"count": 5}


@pytest.fixture
def stage(tmp_path):
    BUILT.clear()
    settings = {"mining": MiningConfig(alpha=3), "seed": 0}
    return Stage("mine", "first", Workspace(None, Store(tmp_path)), write, settings)


def reopened(stage):
    return replace(stage, workspace=Workspace(None, Store(stage.workspace.store.run)))


def test_a_key_follows_the_version_the_settings_and_the_inputs_but_not_their_order(stage):
    assert replace(stage, settings=dict(reversed(stage.settings.items()))).key == stage.key
    others = [
        replace(stage, version=2),
        replace(stage, identity={"train": "abd"}),
        replace(stage, settings=stage.settings | {"mining": MiningConfig(alpha=4)}),
        replace(stage, inputs={"earlier": stage}),
    ]
    assert len({other.key for other in (stage, *others)}) == 5
    assert not list(stage.workspace.store.run.iterdir())


def test_an_output_appears_only_when_whole_and_is_then_reused(stage):
    def interrupted(job, **_):
        (job.folder / "output").write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        build([replace(stage, build=interrupted)])
    assert not stage.workspace.store.has(stage.key)
    build([stage])
    (reused,) = (again.output() for again in build([reopened(stage)]))
    assert (reused.summary, (reused.path / "output").read_text()) == ({"count": 5}, "whole")
    assert BUILT == ["first"]


def test_an_altered_output_is_not_used(stage):
    (build([stage])[0].output().path / "output").write_text("wholE")
    with pytest.raises(UserError, match="damaged"):
        build([reopened(stage)])


@pytest.mark.parametrize(("text", "builds"), [("whole", 1), ("other", 2)])
def test_inputs_with_equal_contents_share_the_work_that_follows(stage, text, builds):
    twin = replace(stage, settings={"seed": 1, "text": text})
    later = [replace(stage, name="train", title="later", inputs={"data": s}) for s in (stage, twin)]
    build(later)
    assert BUILT.count("later") == builds
    assert [after.output().inputs["data"] for after in later] == [stage.key, twin.key]
    assert later[0].output().files == later[1].output().files
