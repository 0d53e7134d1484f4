import errno
import json
import os
import random
import shutil

import pytest
import torch

import dr4sr
from dr4sr import Recommender, UserError
from dr4sr.models.baselines.blend import Blend
from dr4sr.recommender.stored_run import StoredRun
from dr4sr.runs.store import CHECKPOINT
from dr4sr.training.state import History, TrainingState, load_checkpoint, save_checkpoint
from tests.stored import snapshot


def flip(path, place):
    content = bytearray(path.read_bytes())
    content[place] ^= 1
    path.write_bytes(content)


def record(folder):
    return json.loads((folder / "run.json").read_text())


def fill_disk(patch, after):
    real, writes = os.fsync, iter(range(after))

    def sync(descriptor):
        if next(writes, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real(descriptor)

    patch.setattr(os, "fsync", sync)


@pytest.mark.parametrize("after", [0, 2, 7])
def test_a_full_disk_destroys_nothing(job, finished, monkeypatch, capsys, after):
    before = job.results(finished)
    with monkeypatch.context() as patch:
        fill_disk(patch, after)
        assert job.status(finished, "--seed", 1) == 2
    assert "No space left on device. Finished work is kept" in capsys.readouterr().err
    assert before.items() <= job.results(finished).items()
    assert not list(finished.rglob("*.draft"))
    assert job.status(finished, "--seed", 1) == 0


@pytest.mark.parametrize("damage", ["flip", "cut", "remove", "figure"])
def test_a_damaged_stage_is_named_and_runs_again_alone(job, finished, capsys, damage):
    stage = StoredRun(finished).model("original").stage
    weights, manifest = stage.path / "model.safetensors", stage.path / "manifest.json"
    {
        "flip": lambda: flip(weights, -5),
        "cut": lambda: weights.write_bytes(weights.read_bytes()[:100]),
        "remove": weights.unlink,
        "figure": lambda: flip(manifest, manifest.read_text().index('"recall@10": 0') + 13),
    }[damage]()
    damaged = job.results(finished)
    assert job.status(finished) == 2
    assert f"{stage.path} is damaged" in capsys.readouterr().err
    with pytest.raises(UserError, match="is damaged"):
        Recommender.load(finished, "original")
    assert job.results(finished) == damaged
    shutil.rmtree(stage.path)
    job.run(finished)
    assert capsys.readouterr().err.count("Trained") == 1
    assert job.results(finished) == job.results(job.unbroken)


def test_no_flipped_bit_of_a_checkpoint_goes_unnoticed(tmp_path):
    path, weights = tmp_path / CHECKPOINT, {"w": torch.arange(6.0).view(2, 3), "n": torch.tensor(3)}
    save_checkpoint(path, TrainingState(History(steps=7), weights, {"e": torch.zeros(0, 2)}))
    assert load_checkpoint(path).history.steps == 7
    for place in range(path.stat().st_size):
        flip(path, place)
        with pytest.raises(UserError, match=r"checkpoint .* is damaged"):
            load_checkpoint(path)
        flip(path, place)


def test_a_damaged_checkpoint_is_never_trained_on(job, tmp_path, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        fill_disk(patch, 2)
        job.status(tmp_path)
    (checkpoint,) = tmp_path.rglob(CHECKPOINT)
    flip(checkpoint, checkpoint.stat().st_size // 2)
    assert job.status(tmp_path) == 2
    assert f"{checkpoint} is damaged" in capsys.readouterr().err
    checkpoint.unlink()
    assert job.train(tmp_path)["test"] == record(job.unbroken)["variants"]["original"]["test"]


def test_a_damaged_record_is_refused_and_then_kept_aside(job, finished):
    path = finished / "run.json"
    whole, expected = path.read_bytes(), StoredRun(finished).record
    for place in random.Random(0).sample(range(len(whole)), 200):
        flip(path, place)
        try:
            opened = StoredRun(finished).record
        except UserError as error:
            assert str(path) in str(error)
        else:
            assert expected.model_dump().items() <= opened.model_dump().items()
        path.write_bytes(whole)
    for content in (b"[]", b'{"format": 1}', whole[:500]):
        path.write_bytes(content)
        with pytest.raises(UserError, match="is damaged"):
            StoredRun(finished)
    job.run(finished)
    assert path.read_bytes() == whole
    assert [copy.read_bytes() for copy in finished.glob("records/unreadable-*")] == [whole[:500]]


def test_a_second_command_on_one_folder_is_refused(job, finished, capsys):
    with StoredRun(finished).claimed():
        assert job.status(finished, "--seed", 1) == 2
        assert len(Recommender.load(finished).recommend([])) == 10
    assert "Another command is using" in capsys.readouterr().err
    assert job.results(finished) == job.results(job.unbroken)


@pytest.mark.parametrize("section", ["training", "pretraining"])
def test_a_diverging_loss_says_what_to_change(job, finished, capsys, section):
    assert job.status(finished, "--set", f"{section}.learning_rate=1e30", command="run") == 2
    assert "diverged" in capsys.readouterr().err
    assert job.results(job.unbroken).items() <= job.results(finished).items()


def test_a_moved_folder_serves_and_goes_on(job, finished, tmp_path, capsys):
    moved = finished.rename(tmp_path / "moved é")
    (StoredRun(moved).model().stage.path / "Thumbs.db").touch()
    texts = [path.read_text() for path in moved.rglob("*.json")]
    assert not any(str(job.log.parent) in text for text in texts)
    history = Recommender.load(moved).dataset.items.ids[:3]
    there, here = (Recommender.load(run).recommend(history) for run in (moved, job.unbroken))
    assert there.equals(here)
    job.run(moved)
    assert "Trained" not in capsys.readouterr().err


@pytest.mark.parametrize("name", ["run.json", "report.html", "regenerated.parquet"])
def test_the_users_own_files_are_not_overwritten(job, tmp_path, capsys, name):
    (tmp_path / name).write_text('{"format": 1}')
    assert job.status(tmp_path, command="run") == 2
    assert f"{name} was not made by this run" in capsys.readouterr().err
    assert snapshot(tmp_path) == {tmp_path / name: b'{"format": 1}'}


def test_train_after_run_adds_models_and_changes_no_record(job, finished):
    dr4sr.export(finished, "parquet", finished / "export", variant="original", refit=True)
    before = record(finished)
    job.train(finished, "duplicated", settings={"run.blend": "rules"})
    job.train(finished, "original", seed=1)
    assert record(finished) == before
    job.run(finished)
    assert list(record(finished)["trained"]) == ["original", "dr4sr+"]
    lists = [
        Recommender.load(finished, *one).recommend(StoredRun(finished).dataset.items.ids[:2])
        for one in [("original", 0), ("original", 1), ("duplicated", 0)]
    ]
    assert len({tuple(table["score"]) for table in lists}) == 3
    assert isinstance(Recommender.load(finished, "duplicated", blend="rules").scorer, Blend)
