import json
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader

import dr4sr

WITHOUT_TORCH = """
import json, sys
import numpy as np, onnxruntime
folder, histories = sys.argv[1], json.loads(sys.argv[2])
items = json.load(open(f"{folder}/items.json"))
session = onnxruntime.InferenceSession(f"{folder}/model.onnx")
scores = [session.run(None, {"history": np.array([*map(items.index, h)])})[0] for h in histories]
print(json.dumps([[items[i] for i in np.argsort(-row)[:5]] for row in scores]))
assert "torch" not in sys.modules
"""
needs_onnx = pytest.mark.skipif(not find_spec("onnxruntime"), reason="needs the onnx extra")


@pytest.fixture(scope="module")
def regenerated(tiny_log, tiny_recipe, tmp_path_factory):
    folder = tmp_path_factory.mktemp("regenerated")
    dr4sr.regenerate(tiny_log, "taught", config=tiny_recipe, out=folder / "run")
    for format in ("packed", "parquet"):
        dr4sr.export(folder / "run", format, folder / format)
    return folder


def test_a_training_set_needs_no_target_model(regenerated, tmp_path):
    run = regenerated / "run"
    assert dr4sr.export(run, "rectools", tmp_path / "all", refit=True)["by_source"]["written"]
    assert not list(run.glob("stages/train-*")) and not (run / "run.json").exists()
    with pytest.raises(dr4sr.UserError, match="No model was trained"):
        dr4sr.export(run, "onnx", tmp_path / "model")
    with pytest.raises(dr4sr.UserError, match="no packed export"):
        dr4sr.TrainingSet.load(regenerated / "parquet")


def test_the_batches_hold_the_rows_of_the_parquet_export(regenerated):
    data, rows = dr4sr.TrainingSet.load(regenerated / "packed"), []
    for inputs, targets, weights in DataLoader(data, 64, shuffle=True, collate_fn=data.collate):
        for sequence, position, place in weights.nonzero().tolist():
            prefix = " ".join(
                data.items[item] for item in inputs[sequence, : position + 1].tolist()
            )
            cell = sequence, position, place
            rows.append((prefix, data.items[targets[cell]], float(weights[cell])))
    expected = pd.read_parquet(regenerated / "parquet/train.parquet")
    expected["prefix"] = expected["prefix"].map(" ".join)
    ours, theirs = (
        frame.groupby(["prefix", "target"])["weight"].sum()
        for frame in (pd.DataFrame(rows, columns=["prefix", "target", "weight"]), expected)
    )
    assert ours.index.equals(theirs.index) and np.allclose(ours, theirs)
    (histories, targets), test = (
        data.held_out("test"),
        pd.read_parquet(regenerated / "parquet/test.parquet"),
    )
    assert [data.items[item] for item in targets] == list(test["target"])
    assert (histories != data.padding_id).sum(1).tolist() == list(test["prefix"].map(len))


def test_soft_cross_entropy_is_torchs_with_probabilities():
    torch.manual_seed(0)
    logits, targets, weights = (
        torch.randn(4, 3, 9),
        torch.randint(9, (4, 3, 5)),
        torch.rand(4, 3, 5),
    )
    soft = torch.zeros_like(logits).scatter_add(2, targets, weights)
    expected = (
        F.cross_entropy(logits.flatten(0, 1), soft.flatten(0, 1), reduction="sum") / soft.sum()
    )
    assert dr4sr.soft_cross_entropy(logits, targets, weights) == pytest.approx(expected)


def trained(log, recipe, folder, model):
    settings = {"model.max_length": 6, "training.max_rounds": 1}
    settings |= {"model.args.layers": 1} if model not in ("cml", "rules") else {}
    dr4sr.train(log, "original", model=model, config=recipe, out=folder / "run", settings=settings)
    return folder / "run"


@needs_onnx
@pytest.mark.parametrize(
    "model", ["sasrec", "gru4rec", "gce-gnn", "cl4srec", "bsarec", "hstu", "esasrec"]
)
def test_onnx_runtime_alone_gives_the_same_lists(tiny_log, tiny_recipe, tmp_path, model):
    run = trained(tiny_log, tiny_recipe, tmp_path, model)
    dr4sr.export(run, "onnx", tmp_path / "model")
    histories = [list(tiny_log["item_id"].unique()[n : 2 * n]) for n in (1, 3, 6, 20)]
    command = [sys.executable, "-c", WITHOUT_TORCH, tmp_path / "model", json.dumps(histories)]
    expected = dr4sr.Recommender.load(run).recommend(histories, k=5).groupby("user")["item"]
    assert json.loads(subprocess.check_output(command)) == list(expected.agg(list))


@needs_onnx
@pytest.mark.parametrize(
    ("model", "cause"),
    [("fmlp", "not causal"), ("cml", "only a network"), ("rules", "only a network")],
)
def test_other_models_are_refused(tiny_log, tiny_recipe, tmp_path, model, cause):
    with pytest.raises(dr4sr.UserError, match=cause):
        dr4sr.export(trained(tiny_log, tiny_recipe, tmp_path, model), "onnx", tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_an_export_takes_a_newer_regenerate_unless_it_wrote_what_was_trained_on(
    tiny_log, tiny_recipe, tmp_path
):
    options, stages = {"config": tiny_recipe, "out": tmp_path / "run"}, []
    dr4sr.train(tiny_log, "thinned", **options)
    for log, drop in ((tiny_log, 0.33), (tiny_log, 0.6), (tiny_log[:900], 0.33)):
        dr4sr.regenerate(
            log, "thinned", settings={"sources.thinned.drop": drop} if drop > 0.5 else {}, **options
        )
        stages.append(
            dr4sr.export(tmp_path / "run", "csv", tmp_path / "out", "thinned", True)["stage"]
        )
    assert [key.split("-")[0] for key in dict.fromkeys(stages)] == [
        "train",
        "regenerated",
        "regenerated",
    ]


def test_an_export_never_takes_the_served_set_for_another_that_was_regenerated(
    tiny_log, tiny_recipe, tmp_path
):
    run = tmp_path / "run"
    options, other = {"config": tiny_recipe, "out": run}, {"sources.thinned.drop": 0.6}
    dr4sr.train(tiny_log, "thinned", **options)
    dr4sr.train(tiny_log, "thinned", settings=other, **options)
    dr4sr.regenerate(tiny_log, "thinned", settings=other, **options)
    key = dr4sr.export(run, "csv", tmp_path / "out", "thinned")["stage"]
    mixture = dr4sr.StoredRun(run).store.open(key).depends["task"]["mixture"]
    assert mixture["sources"]["thinned"]["drop"] == 0.6
