import errno
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import dr4sr
from dr4sr.artifacts.files import read_json, write_json
from dr4sr.cli.main import main
from dr4sr.errors import UserError
from dr4sr.exporting.command import FORMATS
from tests.stored import snapshot


def export(run, to, format="sequences", **options):
    return dr4sr.export(run, format, to, **{"variant": "original"} | options)


@pytest.mark.parametrize("chosen", ["original", "dr4sr"])
def test_the_default_is_the_chosen_variant(tiny_run, tmp_path, capsys, chosen):
    run = shutil.copytree(tiny_run, tmp_path / "run")
    write_json(run / "run.json", read_json(run / "run.json") | {"served": chosen})
    before = snapshot(run)
    for extra in ([], ["--overwrite", "--json"]):
        capsys.readouterr()
        with pytest.raises(SystemExit, match=r"^0$"):
            main(["export", str(run), "--format", "CSV", "--to", str(tmp_path / "a/b"), *extra])
        printed = capsys.readouterr().out
        assert ("add --variant with one of: dr4sr, dr4sr+" in printed) == (chosen == "original")
    assert json.loads(printed)["variant"] == chosen
    assert snapshot(run) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "rebcole"}, "Did you mean 'recbole'"),
        ({"variant": "mined"}, "Choose from: dr4sr, dr4sr\\+, original"),
        ({"draws": 0}, "--draws must be from 1"),
        ({"draws": 10**6}, "--draws must be from 1"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(tiny_run, tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        export(tiny_run, tmp_path / "out", **options)
    assert not snapshot(tmp_path)


def test_only_overwrite_replaces_an_export_or_a_file(tiny_run, tmp_path):
    export(tiny_run, tmp_path / "folder", "recbole")
    (tmp_path / "file").write_text("mine")
    for path in (tmp_path / "folder", tmp_path / "file"):
        before = snapshot(tmp_path)
        with pytest.raises(UserError, match="Add --overwrite"):
            export(tiny_run, path)
        assert snapshot(tmp_path) == before
        files = export(tiny_run, path, overwrite=True)["files"]
        assert {one.name for one in path.iterdir()} == {"export.json", *files}
    assert {one.name for one in tmp_path.iterdir()} == {"folder", "file"}


def test_overwrite_spares_the_run_and_the_users_own_files(tiny_run, tmp_path):
    run = shutil.copytree(tiny_run, tmp_path / "run")
    export(run, tmp_path / "out")
    (tmp_path / "out" / "notes.md").write_text("mine")
    before = snapshot(tmp_path)
    refusals = {
        tmp_path / "out": "holds notes.md",
        tmp_path: "is not an export",
        run: "is not an export",
        run / "run.json": "belongs to the run",
        run / "stages" / "new": "belongs to the run",
    }
    for path, message in refusals.items():
        with pytest.raises(UserError, match=message):
            export(run, path, overwrite=True)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
@pytest.mark.parametrize("moment", ["writing", "renaming"])
def test_a_failed_export_leaves_the_earlier_one(tiny_run, tmp_path, monkeypatch, failure, moment):
    export(tiny_run, tmp_path / "out", "csv")
    before, layout, rename = snapshot(tmp_path), FORMATS["sequences"], Path.rename

    def write_and_fail(contents, folder):
        layout.write(contents, folder)
        raise failure

    def rename_all_but_the_draft(path, target):
        if path.name == "new":
            raise failure
        return rename(path, target)

    if moment == "writing":
        monkeypatch.setitem(FORMATS, "sequences", replace(layout, write=write_and_fail))
    else:
        monkeypatch.setattr(Path, "rename", rename_all_but_the_draft)
    with pytest.raises(UserError if isinstance(failure, OSError) else KeyboardInterrupt):
        export(tiny_run, tmp_path / "out", overwrite=True)
    assert snapshot(tmp_path) == before


def test_a_missing_stage_is_named_and_not_made_again(tiny_run, tmp_path):
    run = shutil.copytree(tiny_run, tmp_path / "run", ignore=shutil.ignore_patterns("regenerate-*"))
    with pytest.raises(UserError, match=r"regenerate-\w+ is damaged or missing"):
        export(run, tmp_path / "out", variant="dr4sr")


OWN_MODEL = """
from pathlib import Path
import dr4sr

Path(__file__).with_name("imported").touch()

class Same(dr4sr.Encoder):
    def forward(self, x, batch):
        return x
"""


def test_a_users_model_is_imported_only_when_named_again(tiny_log, tiny_recipe, tmp_path):
    (tmp_path / "own.py").write_text(OWN_MODEL)
    model, run = f"{tmp_path / 'own.py'}:Same", tmp_path / "run"
    settings = {
        "variants.mine": {"shares": {"original": 1}, "personalizer": "fixed"},
        "personalizer.warmup_rounds": 0,
        "training.max_rounds": 1,
    }
    for variant in ("original", "mine"):
        dr4sr.train(tiny_log, variant, config=tiny_recipe, settings=settings, model=model, out=run)
    (tmp_path / "imported").unlink()
    export(run, tmp_path / "plain")
    needs_model = [{"refit": True}, {"variant": "mine"}]
    for options in needs_model:
        with pytest.raises(UserError, match="name it again"):
            export(run, tmp_path / "out", **options)
    assert not (tmp_path / "imported").exists()
    for options in needs_model:
        export(run, tmp_path / "out", model=model, overwrite=True, **options)
    assert (tmp_path / "out" / "weights.txt").exists()
