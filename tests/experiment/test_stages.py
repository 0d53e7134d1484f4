import json
import shutil

import pyarrow.parquet as pq
import pytest

import dr4sr
from dr4sr.data.sequences import Sequences
from dr4sr.errors import UserError
from dr4sr.stages import regenerate

KINDS = ("mine", "pair", "pretrain", "regenerate", "train")


def stages(run):
    return {
        path.name for path in (run / "stages").iterdir() if path.name.partition("-")[0] in KINDS
    }


def contents(run):
    """The bytes of every output. Manifests are left out, since they hold times."""
    paths = [path for stage in stages(run) for path in (run / "stages" / stage).iterdir()]
    paths = [run / "regenerated.parquet", *(one for one in paths if one.name != "manifest.json")]
    return {str(path.relative_to(run)): path.read_bytes() for path in paths}


@pytest.fixture
def again(tiny_run, tiny_recipe, tmp_path):
    """The options that go on from a copy of the finished run."""
    return {"config": tiny_recipe, "out": shutil.copytree(tiny_run, tmp_path / "run")}


def test_the_stage_commands_and_the_same_seed_give_the_files_of_run(
    tiny_log, tiny_recipe, tiny_run, tmp_path
):
    options = {"config": tiny_recipe, "out": tmp_path}
    for stage in (dr4sr.mine, dr4sr.pretrain, dr4sr.regenerate):
        stage(tiny_log, **options)
    recorded = json.loads((tiny_run / "run.json").read_text())["variants"]
    for variant in reversed(recorded):
        assert dr4sr.train(tiny_log, variant, **options)["test"] == recorded[variant]["test"]
    assert contents(tmp_path) == contents(tiny_run)


# Of the three trainings, `original` is also where the regenerator's embeddings come from.
@pytest.mark.parametrize(
    ("settings", "rerun"),
    [
        ({}, ""),
        ({"device": "cpu", "model.args.layers": 2, "run.reference": "dr4sr"}, ""),
        ({"personalizer.temperature": 3}, "train"),
        ({"decoding.gamma": 0.25}, "regenerate train train"),
        ({"training.learning_rate": 0.004}, "train train train"),
        ({"regenerator.memories": 2}, "pretrain regenerate train train"),
        ({"pairing.patterns_per_sequence": 4}, "pair pretrain regenerate train train"),
        ({"mining.alpha": 4}, "mine pair pretrain regenerate train train"),
        ({"embedding.args.layers": 1}, "pretrain regenerate train train train"),
        ({"seed": 1}, "pair pretrain regenerate train train train"),
    ],
    ids=str,
)
def test_a_changed_setting_reruns_what_depends_on_it(tiny_log, tiny_run, again, settings, rerun):
    def written():
        return {one: (again["out"] / "stages" / one).stat().st_mtime_ns for one in stages(tiny_run)}

    before = written()
    dr4sr.run(tiny_log, settings=settings, **again)
    new = sorted(stages(again["out"]) - stages(tiny_run))
    assert [stage.partition("-")[0] for stage in new] == rerun.split()
    assert written() == before


@pytest.mark.parametrize("same", [True, False])
def test_two_decodings_share_a_model_only_if_their_outputs_agree(
    tiny_log, again, monkeypatch, capsys, same
):
    def decode(network, sources, config, seed):
        second = 1 if same or config.gamma else 2
        return Sequences.from_lists([[0, second]] * (3 * len(sources)))

    monkeypatch.setattr(regenerate, "decode", decode)
    dr4sr.run(tiny_log, variants="dr4sr,restricted", gamma=0.25, **again)
    assert capsys.readouterr().err.count("Trained sasrec") == (1 if same else 2)
    assert ">Regenerate<i" in (again["out"] / "report.html").read_text()


def test_a_changed_test_item_is_scored_afresh_but_not_mined_afresh(tiny_log, tiny_run, again):
    log = tiny_log.copy()
    log.loc[log["timestamp"].idxmax(), "item_id"] = log["item_id"].mode()[0]
    dr4sr.mine(log, **again)
    dr4sr.train(log, "original", **again)
    assert [one.partition("-")[0] for one in stages(again["out"]) - stages(tiny_run)] == ["train"]


def test_the_regenerated_set_is_in_the_logs_own_ids_with_its_origins(tiny_log, tiny_run):
    histories = dr4sr.inspect(tiny_log, sequences=True)["sequences"]
    rows = pq.read_table(tiny_run / "regenerated.parquet").to_pylist()
    assert {row["source"] for row in rows} == {"original", "mined", "generated"}
    for row in rows:
        assert (row["user"] is None) == (row["source"] == "mined")
        assert (row["memory"] is None) == (row["source"] != "generated")
        if row["source"] == "original":
            assert row["items"] == histories[row["user"]][:-2]
        if row["source"] == "generated":
            assert set(row["items"][:2]) <= set(histories[row["user"]][:-2])


@pytest.mark.parametrize("command", ["pretrain", "regenerate", "train"])
def test_too_few_patterns_give_a_message(tiny_log, tiny_recipe, tmp_path, command):
    with pytest.raises(UserError, match=r"Too few patterns.*--beta \(now 500\)"):
        getattr(dr4sr, command)(tiny_log, config=tiny_recipe, out=tmp_path, beta=500)


def test_the_regenerator_trains_with_lazy_updates(tiny_log, again):
    dense = dr4sr.pretrain(tiny_log, **again)
    lazy = dr4sr.pretrain(tiny_log, settings={"pretraining.embedding_updates": "lazy"}, **again)
    assert lazy["loss"] != dense["loss"]
    assert lazy["loss"] == pytest.approx(dense["loss"], rel=0.05)
