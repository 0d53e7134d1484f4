import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import dr4sr
from dr4sr.data.provenance import read_sequences
from dr4sr.evaluation.ranking import rank_targets
from dr4sr.recommender.stored_run import StoredRun
from dr4sr.regenerator.decoding import decode
from dr4sr.regenerator.network import Regenerator
from dr4sr.regenerator.pairing import regenerator_sources


@pytest.fixture(scope="module")
def folder(tiny_log, tiny_recipe, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    tiny_log.to_csv(folder / "log.csv", index=False)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    loopback = ["--master-addr=127.0.0.1", f"--master-port={port}"]
    script = Path(__file__).with_name("rank.py")
    subprocess.run([*torchrun, *loopback, script, folder, tiny_recipe], check=True, timeout=300)
    return folder


@pytest.mark.parametrize("task", ["TargetTask", "PersonalizedTask"])
def test_the_ranks_end_with_equal_parameters(folder, task):
    first, second = (load_file(folder / f"{task}-{rank}.safetensors") for rank in (0, 1))
    assert all(torch.equal(first[name], second[name]) for name in first)
    if task == "PersonalizedTask":
        assert first["personalizer.velocity"].abs().max() > 0


def test_the_ranks_share_the_work(folder):
    first, second = (set((folder / f"batches-{r}.txt").read_text().split()) for r in (0, 1))
    assert len(first & second) < len(first) / 4
    for name in ("decoded", "ranked"):
        assert all((folder / f"{name}-{rank}.txt").read_text() for rank in (0, 1))


def test_one_process_gets_the_same_ranks_from_the_checkpoint(folder):
    run = StoredRun(folder / "run")
    alone = rank_targets(run.scorer("dr4sr+"), run.dataset.test, run.dataset.mask_history, 10**6)
    assert (alone <= 20).any()
    np.testing.assert_array_equal(alone, run.model("dr4sr+").stage.ranks("test"))


def test_one_process_regenerates_the_same_set_from_the_checkpoint(folder):
    run = StoredRun(folder / "run")
    config, stage = run.record.settings, run.model("dr4sr").stage.input("generated")
    network = Regenerator(len(run.dataset.items), config.pairing.max_length, config.regenerator)
    network.load_state_dict(load_file(stage.input("regenerator").path / "model.safetensors"))
    sources = regenerator_sources(run.dataset.train, config.pairing)[0]
    alone = decode(network.eval(), sources, config.decoding, config.seed)
    assert alone.tolist() == read_sequences(stage.path / "outputs.parquet").tolist()


def test_jobs_side_by_side_give_the_numbers_of_one(tiny_log, tiny_recipe, tiny_run, tmp_path):
    result = dr4sr.run(tiny_log, config=tiny_recipe, out=tmp_path, jobs=2)
    assert result["variants"] == StoredRun(tiny_run).record.variants
