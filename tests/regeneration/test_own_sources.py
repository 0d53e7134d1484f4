import numpy as np
import pandas as pd
import pytest

import dr4sr
from dr4sr.config.load import load_config
from dr4sr.config.schema import ORIGINAL
from dr4sr.data.load import load_dataset
from dr4sr.regeneration.registry import SOURCES
from dr4sr.regeneration.source import one_pass
from dr4sr.stages.training_set import MixtureSettings
from dr4sr.testing import check_source

CODE = """
import random
import dr4sr

class Mine(dr4sr.SequenceSource):
    def __init__(self, data, keep: int = 3):
        self.lists, self.keep = data.originals.sequences.tolist(), keep

    def draw(self, rng):
        return [rng.permutation(items)[: self.keep] for items in self.lists]
"""


@pytest.fixture
def code(tmp_path):
    (tmp_path / "mine.py").write_text(CODE)
    return tmp_path / "mine.py"


@pytest.fixture(scope="module")
def dataset(tiny_log, tiny_recipe):
    return load_dataset(tiny_log, load_config(recipe=tiny_recipe).data)


@pytest.fixture(scope="module")
def data(dataset):
    return MixtureSettings.of(load_config(), ORIGINAL).data(dataset, {})


def test_a_class_gets_a_control_a_verdict_and_exports(tiny_log, tiny_recipe, tmp_path, code):
    source, run = {"mine": f"{code}:Mine"}, tmp_path / "run"
    options = {"source": source, "out": run, "settings": {"sources.mine.keep": 2}}
    assert load_config("quick", source=source).run.variants[-2:] == ("mine", "mine-control")
    result = dr4sr.run(tiny_log, config=tiny_recipe, variants="mine,mine-control", **options)
    assert set(result["comparisons"]) == {"mine", "mine-control"}
    assert "mine" in result["summary"] and "mine-control" not in result["summary"]
    key = dr4sr.StoredRun(run).model("mine").stage.key

    code.write_text("raise SystemExit('An export must not import this.')")
    for name in ("mine", "mine-control"):
        dr4sr.export(run, "parquet", tmp_path / name, name)
        rows = pd.read_parquet(tmp_path / name / "train.parquet").query("source == @name")
        assert set(rows["prefix"].map(len)) == {1}
    with pytest.raises(dr4sr.UserError, match="Name it again"):
        dr4sr.export(run, "csv", tmp_path / "all", "mine", refit=True)

    code.write_text(CODE.replace("rng.permutation(items)", "items[::-1]"))
    assert dr4sr.export(run, "csv", tmp_path / "all", "mine", refit=True, source=source)["refitted"]
    dr4sr.run(tiny_log, config=tiny_recipe, variants="mine", **options)
    assert dr4sr.StoredRun(run).model("mine").stage.key != key


def write(path, dataset, lists):
    lines = (f"s{n} {' '.join(dataset.items.decode(items))}" for n, items in enumerate(lists))
    path.write_text("\n".join(lines))
    return {"made": path}


@pytest.mark.parametrize(("cut", "users"), [(0, 200), (1, 200), (0, 12)])
def test_a_file_with_held_out_targets_gets_no_verdict(
    tiny_log, tiny_recipe, tmp_path, dataset, cut, users
):
    rng = np.random.default_rng(0)
    leaked = [items[: len(items) - cut] for items in dataset.whole.tolist()[:users]]
    guessed = [
        [*items, rng.integers(len(dataset.items))] for items in dataset.train.tolist()[users:]
    ]
    source = write(tmp_path / "made.txt", dataset, leaked + guessed)
    with pytest.raises(dr4sr.UserError, match="gets no verdict"):
        dr4sr.run(
            tiny_log, config=tiny_recipe, source=source, variants="made", out=tmp_path / "run"
        )


def test_a_file_of_good_guesses_is_used_until_it_is_edited(
    tiny_log, tiny_recipe, tmp_path, dataset
):
    rng, keys = np.random.default_rng(0), set()
    for _ in range(2):
        targets = dataset.validation.targets
        guesses = np.where(rng.random(len(targets)) < 0.25, targets, rng.permutation(targets))
        lists = [
            [*items, guess] for items, guess in zip(dataset.train.tolist(), guesses, strict=True)
        ]
        source = write(tmp_path / "made.txt", dataset, lists)
        dr4sr.run(
            tiny_log, config=tiny_recipe, source=source, variants="made", out=tmp_path / "run"
        )
        keys.add(dr4sr.StoredRun(tmp_path / "run").model("made").stage.key)
    assert len(keys) == 2


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("rng.permutation(items)", "random.sample(items, len(items))", "does not repeat"),
        ("rng.permutation(items)", "[0, 10**6]", "gave the item 1000000"),
        ("rng.permutation(items)", "[0]", "no sequence of two"),
        ("rng.permutation(items)", "items[99999]", r"IndexError.*mine.py, line 10"),
        (
            "self.lists, self",
            "data.histories.items[0] += 1; self.lists, self",
            "changes the training",
        ),
    ],
)
def test_check_source_names_the_fault(tiny_log, code, old, new, cause):
    assert "repeatability" in check_source(f"{code}:Mine", tiny_log, keep=4)
    code.write_text(CODE.replace(old, new))
    with pytest.raises(AssertionError, match=cause):
        check_source(f"{code}:Mine", tiny_log)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({"drawn": "x.py:Y"}, "variant drawn already"),
        ({"a.b": "x"}, "letters"),
        ({"m": "gone.csv"}, "no file"),
    ],
)
def test_a_bad_source_is_refused(tiny_log, tmp_path, source, cause):
    with pytest.raises(dr4sr.UserError, match=cause):
        dr4sr.train(tiny_log, next(iter(source)), source=source, out=tmp_path)


def pairs(name, data, **settings):
    drawn = one_pass(SOURCES[name](data, **settings), np.random.default_rng(0))
    return [
        (data.histories[user].tolist(), new)
        for user, new in zip(drawn.users, drawn.sequences.tolist(), strict=True)
    ]


def is_run(part, whole):
    return any(whole[start : start + len(part)] == part for start in range(len(whole)))


def test_the_rivals_do_what_their_names_say(data):
    assert all(
        is_run(new, old) and len(new) == max(int(0.6 * len(old)), 2)
        for old, new in pairs("cropped", data)
    )
    reordered = pairs("reordered", data)
    assert all(sorted(old) == sorted(new) for old, new in reordered)
    assert np.mean([old != new for old, new in reordered]) > 0.5
    similar = {}
    for old, new in pairs("substituted", data, rate=1):
        assert all(similar.setdefault(a, b) == b != a for a, b in zip(old, new, strict=True))
    for old, new in pairs("inserted", data, rate=1):
        assert new[1::2] == old and new[::2] == [similar[item] for item in old]


def test_genpas_samples_as_its_exponents_say(data):
    assert all(is_run(new, old) and len(new) > 1 for old, new in pairs("sampled", data))
    late, short = pairs("sampled", data, alpha=0, beta=8, gamma=-8), pairs("sampled", data, gamma=8)
    assert np.mean([len(new) / len(old) for old, new in late]) > 0.85
    assert np.mean([len(new) for _, new in short]) < 3.2


def test_every_rival_trains_and_exports(tiny_log, tiny_recipe, tmp_path):
    for name, source in {
        "genpas": "sampled",
        "rsir": "self-generated",
        "reppad": "repeated",
    }.items():
        dr4sr.train(tiny_log, name, config=tiny_recipe, out=tmp_path / "run")
        assert dr4sr.export(tmp_path / "run", "sequences", tmp_path / name, name, draws=1)[
            "by_source"
        ][source]
        assert (tmp_path / name / "weights.txt").exists() == (name == "genpas")
        if name == "genpas":
            weights = dr4sr.StoredRun(tmp_path / "run").model(name).stage.summary["training_set"]
            assert weights["weight_by_source"][source] == 200


class FromPatterns(dr4sr.SequenceSource):
    needs = ("patterns",)

    def __init__(self, data, wrong: bool = False):
        self.drawn = data.originals.changed(data.patterns) if wrong else data.patterns.tolist()

    def draw(self, rng):
        return self.drawn


def test_check_source_builds_what_a_source_needs(tiny_log):
    check_source(FromPatterns, tiny_log)
    with pytest.raises(AssertionError, match="another number of sequences"):
        check_source(FromPatterns, tiny_log, wrong=True)
