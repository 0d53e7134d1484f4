import json
import shutil
from pathlib import Path

import pytest

from dr4sr.cli.main import main

SAMPLES = Path(__file__).parents[1] / "data/logs/samples"
CASES = [json.loads(line) for line in (SAMPLES / "expected.jsonl").read_bytes().splitlines()]
METRICS = {"recall@10", "recall@20", "ndcg@10", "ndcg@20"}


@pytest.fixture
def call(capsys):
    def status_output_and_messages(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return status_output_and_messages


@pytest.fixture(scope="module")
def log(tiny_log, tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "shop.csv"
    tiny_log.to_csv(path, index=False)
    return path


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_inspect_gives_each_samples_stated_result(call, case):
    path = SAMPLES / case["file"]
    status, output, messages = call("inspect", path, *case["options"], "--sequences", "--json")
    if "sequences" in case:
        report = json.loads(output)
        assert (status, report["sequences"]) == (0, case["sequences"])
        assert report["interactions"] == sum(map(len, case["sequences"].values()))
    else:
        assert (status, output) == (2, "")
        assert case["error_mentions"].lower() in messages.lower()


def test_each_command_prints_text_or_one_json_object(call, log, tiny_recipe, tiny_run, tmp_path):
    options = log, "--config", tiny_recipe, "--out", shutil.copytree(tiny_run, tmp_path / "run")
    results = {}
    for command in ("mine", "pretrain", "regenerate", "train", "run"):
        status, text, _ = call(command, *options)
        assert status == 0 and text
        results[command] = json.loads(call(command, *options, "--json")[1])
    mined, regenerated, run = results["mine"], results["regenerate"], results["run"]
    assert mined["patterns"] == sum(mined["by_length"].values()) <= mined["pairs"]
    assert regenerated["sequences"] == 2 * 200 + mined["patterns"] + regenerated["generated"]
    assert run["chosen"] in run["variants"]
    for split in ("validation", "test"):
        assert set(results["train"][split]) == METRICS
        assert results["train"][split] == run["variants"]["dr4sr"][split]
    assert f"{run['variants']['dr4sr+']['test']['ndcg@20']:.4f}" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --set training.learning_rat=1", "Did you mean 'training.learning_rate'?"),
        ("run --set training.patience=soon", "training.patience must be a whole number"),
        ("run --set patience", "section.key=value"),
        ("run --gamma 2", "decoding.gamma must be from 0 to 1"),
        ("run --loss softmx", "Did you mean 'softmax'?"),
        ("run --model sasreq", "Did you mean 'sasrec'?"),
        ("run --variants original,dr4rs", "Did you mean 'dr4sr'?"),
        ("run --device gpu", "auto, cpu, cuda"),
        ("run --set model.args.layer=1", "Did you mean 'model.args.layers'?"),
        ("run --set model.args.dropout=half", "model.args.dropout must be a number"),
        ("run --set model.args.heads=3", "3 attention heads"),
        ("run --set embedding.args.layer=1", "Did you mean 'embedding.args.layers'?"),
        ("run --set regenerator.heads=3", "regenerator.heads"),
        ("run --set personalizer.exempt=mine", "Did you mean 'mined'?"),
        ("run --set variants.dr4sr.shares.generate=1", "Did you mean 'generated'?"),
        ("run --set sources.mined.size=1", "sources.mined.size"),
        ("run --variants mine --set variants.mine.shares.original=0", "source of sequences"),
        ("train --variant duplicate", "Did you mean 'duplicated'?"),
        ("pretrain --set regenerator.heads=3", "regenerator.heads"),
        ("regenerate --model sasreq", "Did you mean 'sasrec'?"),
    ],
)
def test_a_bad_setting_is_refused_before_any_stage(
    call, log, tiny_recipe, tmp_path, arguments, message
):
    options = "--config", tiny_recipe, "--out", tmp_path, "--json"
    status, output, messages = call(*arguments.split(), log, *options)
    assert (status, output) == (2, "")
    assert message in messages
    assert not list(tmp_path.glob("stages/[a-z]*"))


@pytest.mark.parametrize("options", [[], ["--json"], ["--item", "missing"]], ids=str)
def test_control_characters_in_a_log_stay_text(call, tmp_path, options):
    path = tmp_path / "log.csv"
    rows = ["user,item,\x1b[2Jnote", "\x1b[31mann,[red]a\x07,", "bob,\x9b2J\u202eb,"]
    path.write_text("\n".join(rows), encoding="utf-8")
    _, *streams = call("inspect", path, "--sequences", *options)
    shown = "".join(streams)
    assert shown.replace("\n", "").isprintable()
    assert ("[2Jnote" if "--item" in options else "[red]a\\") in shown
