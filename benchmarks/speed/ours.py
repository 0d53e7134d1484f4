"""dr4sr's side of the benchmark, through the same training loop that users get."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from harness import Facts, serve, timed
from safetensors.torch import load_file, save_file
from stopwatch import round_seconds
from toys import CONFIG, SOURCES, TOYS, patterns_and_pairs

import dr4sr
from dr4sr.artifacts.files import write_table
from dr4sr.config.load import changed
from dr4sr.config.schema import Config
from dr4sr.data.provenance import write_sequences
from dr4sr.data.sequences import Sequences
from dr4sr.regenerator import decoding, mining
from dr4sr.regenerator.network import Regenerator
from dr4sr.regenerator.pretraining import PretrainingTask
from dr4sr.runs.store import Artifact
from dr4sr.stages.train import TaskSettings
from dr4sr.training.devices import uses_bfloat16
from dr4sr.training.target import TargetTask


def _task(config: Config = CONFIG, variant: str = "original", **inputs: Artifact) -> TargetTask:
    return TaskSettings.of(config, config.variants[variant]).build(config.model, TOYS, inputs)


def mine() -> Facts:
    seconds, patterns = timed(lambda: mining.mine(TOYS.train, 10, 2), 5)
    return {"seconds": seconds, "output": sorted(patterns.tolist())}


def epoch(
    epochs: int,
    settings: dict[str, Any],
    more_epochs: int = 0,
    weights: str | None = None,
    device: str = "cpu",
) -> Facts:
    """The quality is that after `epochs`. `more_epochs` steady the time, and train `weights`."""
    config = changed(CONFIG, settings)
    task, schedule = _task(config), config.training
    times = round_seconds(task, replace(schedule, max_rounds=epochs), device)[0]
    quality = task.validate()
    if more_epochs:
        times += round_seconds(task, replace(schedule, max_rounds=more_epochs), device)[0]
    if weights:
        save_file(task.model.state_dict(), weights)
    return {"seconds": median(times), "first_seconds": times[0], "quality": quality}


def to_a_score(score: float) -> Facts:
    """A default training from the log, until validation reaches `score`."""
    from pytorch_lightning import Callback

    start, facts = time.perf_counter(), {}

    class Goal(Callback):
        def on_validation_end(self, trainer: Any, _: Any) -> None:
            if (quality := float(trainer.callback_metrics["validation/ndcg@20"])) >= score:
                facts.update(seconds=time.perf_counter() - start, quality=quality)
                trainer.should_stop = True

    with TemporaryDirectory() as scratch:
        dr4sr.train("toys", "original", out=scratch, callbacks=[Goal()])
    return facts


def evaluate(weights: str) -> Facts:
    task = _task().eval()
    task.model.load_state_dict(load_file(weights))
    seconds, quality = timed(task.validate, 5)
    return {"seconds": seconds, "quality": quality}


def _regenerator() -> Regenerator:
    torch.manual_seed(0)
    return Regenerator(len(TOYS.items), 50, CONFIG.regenerator)


def pretrain(weights: str) -> Facts:
    task = PretrainingTask(_regenerator(), SOURCES, *patterns_and_pairs(), 256)
    times, losses = round_seconds(task, replace(CONFIG.pretraining, max_rounds=3))
    save_file(task.regenerator.state_dict(), weights)
    return {"seconds": median(times), "first_seconds": times[0], "quality": losses[0]}


def _decode(weights: str, repeats: int = 1) -> tuple[float, Sequences]:
    network = _regenerator().eval()
    network.load_state_dict(load_file(weights))
    return timed(lambda: decoding.decode(network, SOURCES, CONFIG.decoding, 0), repeats)


def decode(weights: str) -> Facts:
    seconds, outputs = _decode(weights, 3)
    return {"seconds": seconds, "output": outputs.tolist()}


def personalizer(weights: str) -> Facts:
    """An epoch of the regenerated set, with and without the bi-level step, in turns."""
    config = changed(CONFIG, {"personalizer.warmup_rounds": 0})
    generated = decoding.distinct_outputs(_decode(weights)[1], np.arange(len(SOURCES)), 5)
    with TemporaryDirectory() as scratch:
        stage = Artifact(path=Path(scratch), name="inputs")
        write_sequences(stage.path / "patterns.parquet", patterns_and_pairs()[0])
        write_table(stage.path / "generated.parquet", generated.table())
        tasks = [
            _task(config, name, patterns=stage, generated=stage) for name in ("dr4sr", "dr4sr+")
        ]
    schedule = replace(CONFIG.training, max_rounds=1)
    times = [[round_seconds(task, schedule)[0][0] for task in tasks] for _ in range(3)]
    plain, personalized = np.median(times, axis=0)
    return {"dr4sr_seconds": plain, "dr4sr+_seconds": personalized, "ratio": personalized / plain}


def useful_flops(lengths: Sequence[int], width: int = 64, hidden: int = 128) -> float:
    """Of SASRec's matrix products on real rows, forward and backward, in two layers."""
    rows, pairs = np.sum(lengths), np.sum(np.multiply(lengths, np.add(lengths, 1)) / 2)
    return float(3 * 2 * (rows * (8 * width * width + 4 * width * hidden) + pairs * 4 * width))


def flops() -> Facts:
    """The matmul rate is that of the precision that training uses on this machine."""
    halved = uses_bfloat16(CONFIG.training.precision, torch.device("cpu"))
    square = torch.randn(2048, 2048).to(torch.bfloat16 if halved else torch.float32)
    return {
        "precision": "bfloat16" if halved else "float32",
        "matmul_rate": 2 * 2048**3 / timed(lambda: square @ square, 7)[0],
        "per_epoch": useful_flops(TOYS.train.tail(51).lengths - 1),
    }


if __name__ == "__main__":
    serve(mine, epoch, to_a_score, evaluate, pretrain, decode, personalizer, flops)
