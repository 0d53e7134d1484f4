import json
import shutil
import sys

import pytest
from torch import nn

import dr4sr
from dr4sr import Recommender, UserError
from dr4sr.models.own_code import code_digest
from dr4sr.models.plugins import forget_files
from dr4sr.models.registry import find_model
from tests.stored import latest

SOURCE = """
from pathlib import Path
from torch import nn
import dr4sr
from own_helpers import SIGN

Path(__file__).with_name("imported").touch()

class Mean(dr4sr.Encoder):
    def __init__(self, width: int, hidden: int = 8, activation=nn.Tanh):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(width, hidden), activation(), nn.Linear(hidden, width))
        self.tied = self.net[0]

    def forward(self, x, batch):
        mean = batch.unpad(batch.pad(x).cumsum(1)) / (batch.positions[:, None] + 1)
        return SIGN * (mean + self.net(mean))
"""


class Same(dr4sr.Encoder):
    def forward(self, x, batch):
        return x


@pytest.fixture
def file(tmp_path):
    folder = tmp_path / "My Models"
    folder.mkdir()
    (folder / "own_helpers.py").write_text("SIGN = +1\n")
    (folder / "MyModel.py").write_text(SOURCE)
    yield folder / "MyModel.py"
    for name in ("MyModel", "own_helpers"):
        sys.modules.pop(name, None)
    forget_files()


@pytest.fixture
def train(tiny_log, tiny_recipe, tmp_path):
    def call(model, variant="original", **settings):
        out, settings = tmp_path / "run", {"training.max_rounds": 1} | settings
        dr4sr.train(tiny_log, variant, config=tiny_recipe, out=out, model=model, settings=settings)
        return latest(out).model(variant).stage.key

    return call


def replace_in(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize("loss", ["binary", "softmax", "sampled-softmax"])
def test_a_file_trains_under_the_personalizer_with_every_loss(file, train, tmp_path, loss):
    settings = {
        "variants.weighted": {"shares.original": 1, "personalizer": "bilevel"},
        "personalizer.warmup_rounds": 0,
        "model.args.hidden": "5",
        "loss.name": loss,
        "training.precision": "bfloat16",
    }
    train(f"{file}:Mean", "weighted", **settings)
    recommender = Recommender.load(tmp_path / "run", model=f"{file}:Mean")
    assert recommender.scorer.encoder.net[0].out_features == 5


def test_edits_invalidate_results_and_moves_do_not(file, train, tmp_path):
    first = train(f"{file}:Mean")
    moved = shutil.copytree(file.parent, tmp_path / "elsewhere")
    assert train(f"{moved / file.name}:Mean") == first
    replace_in(file, "mean + self", "mean - self")
    second = train(f"{file}:Mean")
    replace_in(file.with_name("own_helpers.py"), "+1", "-1")
    assert len({first, second, train(f"{file}:Mean")}) == 3
    assert find_model(f"{file}:Mean").forward.__globals__["SIGN"] == -1


def test_a_class_in_memory_is_keyed_by_what_it_does(train, tmp_path, monkeypatch):
    first = train(Same)
    assert isinstance(Recommender.load(tmp_path / "run", model=Same).scorer.encoder, Same)
    monkeypatch.setattr(Same, "forward", lambda self, x, batch: 2 * x)
    assert train(Same) != first


def test_a_slice_is_part_of_what_a_class_does(monkeypatch):
    digests = set()
    for forward in (lambda self, x, batch: x[:, :1], lambda self, x, batch: x[:, :2]):
        monkeypatch.setattr(Same, "forward", forward)
        digests.add(code_digest(Same))
    assert len(digests) == 2


def test_annotations_may_name_types_that_are_not_imported(file, train):
    replace_in(file, "hidden: int = 8", "hidden: int = 8, start: list[Absent] | None = None")
    assert train(f"{file}:Mean", **{"model.args.hidden": "5"})


@pytest.mark.parametrize("place", ["model", "import path", "dotted setting", "nested setting"])
def test_opening_a_run_imports_no_code_that_it_names(file, train, tmp_path, monkeypatch, place):
    monkeypatch.syspath_prepend(file.parent)
    name = "MyModel:Mean" if place == "import path" else f"{file}:Mean"
    train(name)
    path = tmp_path / "run" / "run.json"
    record = json.loads(path.read_text())
    if "setting" in place:
        settings = {" Model.NAME": name} if "dotted" in place else {"model": {"name": name}}
        record["config"]["model"]["name"] = "sasrec"
        record["config"]["variants"]["original"]["settings"] = settings
    path.write_text(json.dumps({key: one for key, one in record.items() if key != "checksum"}))
    sys.modules.pop("MyModel", None)
    forget_files()
    file.with_name("imported").unlink()

    with pytest.raises(UserError, match="name it again"):
        Recommender.load(path.parent)
    with pytest.raises(UserError, match="name it again"):
        dr4sr.export(path.parent, "parquet", tmp_path / "out", refit=True)
    if place == "model":
        dr4sr.report(path.parent)
    train("gru4rec")
    assert not file.with_name("imported").exists()
    assert len(Recommender.load(path.parent, model=name).recommend([])) == 10


def test_an_entry_point_needs_no_second_naming(file, train, tmp_path, monkeypatch):
    metadata = file.parent / "own-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: own\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[dr4sr.encoders]\nmean = MyModel:Mean\n")
    monkeypatch.syspath_prepend(file.parent)
    train("Mean")
    assert type(Recommender.load(tmp_path / "run").scorer.encoder).__name__ == "Mean"
    with pytest.raises(UserError, match="Did you mean 'mean'"):
        find_model("maen")


@pytest.mark.parametrize("refitted", [False, True])
def test_stored_weights_load_only_under_code_that_ranks_the_same(file, train, tmp_path, refitted):
    name = f"{file}:Mean"
    train(name)
    if refitted:
        dr4sr.export(tmp_path / "run", "csv", tmp_path / "out", refit=True, model=name)
    replace_in(file, "class Mean", "# A comment.\nclass Mean")
    Recommender.load(tmp_path / "run", model=name, refitted=refitted)
    for old, new in [("return SIGN", "return -SIGN"), ("hidden: int = 8", "hidden: int = 9")]:
        replace_in(file, old, new)
        with pytest.raises(UserError, match="has changed"):
            Recommender.load(tmp_path / "run", model=name, refitted=refitted)


@pytest.mark.parametrize(
    ("name", "edit", "cause"),
    [
        ("{file}", None, "Name the file and the class"),
        ("{file}:mean", None, "Did you mean 'Mean'"),
        ("{file}:Path", None, "subclass of dr4sr.Encoder"),
        ("missing.py:Mean", None, "no file missing.py"),
        ("no_such_module:Mean", None, "No module named"),
        ("{file}:Mean", ("import dr4sr", "import dr4sr +"), "SyntaxError.*line 4"),
        ("{file}:Mean", ("self.net[0]", "self.nets"), "AttributeError.*MyModel.py, line 13"),
        ("{file}:Mean", ("int = 8", "int"), "model.args.hidden has no default"),
    ],
)
def test_mistakes_name_their_cause(file, train, name, edit, cause):
    if edit:
        replace_in(file, *edit)
    with pytest.raises(UserError, match=cause):
        train(name.format(file=file))


def test_a_local_class_is_refused(train):
    class Local(Same, nn.Module):
        pass

    with pytest.raises(UserError, match="top level"):
        train(Local)
