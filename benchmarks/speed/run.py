"""Measure dr4sr beside the fair baseline and its peers on Toys, into results/speed.json."""

import argparse
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from harness import Facts, command_seconds, machine, measure, save, timed
from toys import write_for_peers

import dr4sr

KEYS = ("mine", "epoch", "epoch_rectools", "pretrain", "decode", "evaluate", "start_up")


def row(ours: Facts, baseline: Facts, against: str, quality: str) -> Facts:
    if "output" in ours:
        mine, theirs = ours.pop("output"), baseline.pop("output")
        equal = sum(a == b for a, b in zip(mine, theirs, strict=False))
        ours["quality"], baseline["quality"] = equal / max(len(mine), len(theirs)), 1.0
    ratio = baseline["seconds"] / ours["seconds"]
    return {
        "ratio": ratio,
        "against": against,
        "quality": quality,
        "ours": ours,
        "baseline": baseline,
    }


def start_up(folder: Path) -> Facts:
    """`recommend` for one history, beside importing torch. A lower ratio is better."""
    brief = {"training.round_steps": 5, "training.scale_rounds": False, "training.max_rounds": 1}
    dr4sr.train("toys", "original", out=folder / "run", settings=brief)
    importing = partial(subprocess.check_output, [sys.executable, "-c", "import torch"])
    turns = [
        (command_seconds("recommend", folder / "run", "--history", "1,2"), timed(importing)[0])
        for _ in range(5)
    ]
    ours, torch = map(median, zip(*turns, strict=True))
    return {"ratio": ours / torch, "ours": {"seconds": ours}, "baseline": {"seconds": torch}}


def measure_all(folder: Path, peer_python: str, threads: int, epochs: int) -> Facts:
    ours, plain = (partial(measure, script, threads=threads) for script in ("ours.py", "plain.py"))
    data, sasrec, regenerator = (str(folder / name) for name in ("data", "sasrec", "regenerator"))
    peer = partial(measure, "peers.py", threads=threads, python=peer_python, data=data)
    write_for_peers(Path(data))
    same, trained = "share of equal outputs", f"validation NDCG@20 after {epochs} epochs"

    rows = {"mine": row(ours("mine"), peer("mine"), "Seq2Pat", same)}
    binary = ours("epoch", epochs=epochs, settings={}, more_epochs=10, weights=sasrec)
    softmax = ours("epoch", epochs=epochs, settings={"loss.name": "sampled-softmax"})
    by_loss = {
        name: row(mine, plain("epoch", epochs=epochs, samples=samples), "plain", trained)
        for name, mine, samples in (("binary", binary, 0), ("sampled-softmax", softmax, 1024))
    }
    rows["epoch"] = min(by_loss.values(), key=lambda one: one["ratio"]) | {"losses": by_loss}
    rectools = peer("epoch", epochs=epochs)
    rows["epoch_rectools"] = row(binary, rectools, "RecTools", trained)
    first = ours("pretrain", weights=regenerator)
    rows["pretrain"] = row(first, plain("pretrain"), "plain", "mean loss of the first epoch")
    for name, weights, quality in (
        ("decode", regenerator, same),
        ("evaluate", sasrec, "validation NDCG@20 of one model"),
    ):
        rows[name] = row(
            ours(name, weights=weights), plain(name, weights=weights), "plain", quality
        )

    rows["start_up"] = start_up(folder)
    rows["personalizer"] = ours("personalizer", weights=regenerator)
    rows["flops"] = flops = ours("flops")
    flops["share"] = flops["per_epoch"] / binary["seconds"] / flops["matmul_rate"]
    return rows


def show(rows: Facts) -> None:
    for key in KEYS:
        ours, theirs = rows[key]["ours"], rows[key]["baseline"]
        cells = (f"{field} {ours[field]:.4g} / {theirs[field]:.4g}" for field in theirs)
        print(f"{key:16}{rows[key]['ratio']:6.2f}  {', '.join(cells)}")
    print(f"A DR4SR+ epoch costs {rows['personalizer']['ratio']:.2f} DR4SR epochs.")
    share, precision = rows["flops"]["share"], rows["flops"]["precision"]
    print(f"SASRec does useful work at {share:.0%} of the {precision} matmul rate.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", default=".venv-rectools/bin/python")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--epochs", type=int, default=3)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        results = measure_all(Path(scratch), options.peer_python, options.threads, options.epochs)
    save("speed.json", results | {"machine": machine(options.threads)})
    show(results)
