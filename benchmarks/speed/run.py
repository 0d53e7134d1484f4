"""Measure dr4sr beside the plain baseline and its peers on Toys, into results/speed.json."""

import argparse
import json
import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import Facts, machine, measure, save
from toys import TOYS

TARGETS = {
    "mine": 10,
    "epoch": 12,
    "epoch_rectools": 8,
    "pretrain": 20,
    "decode": 50,
    "evaluate": 5,
}
# RecTools draws its negatives for each position, and dr4sr shares them across a batch.
SAMPLED_NEGATIVES = 32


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


def measure_all(folder: Path, peer_python: str, threads: int, epochs: int) -> Facts:
    ours, plain = (partial(measure, script, threads=threads) for script in ("ours.py", "plain.py"))
    data, sasrec, regenerator = (str(folder / name) for name in ("data", "sasrec", "regenerator"))
    peer = partial(measure, "peers.py", threads=threads, python=peer_python, data=data)
    toys = {"train": TOYS.train.tolist(), "targets": TOYS.validation.targets.tolist()}
    Path(data).write_text(json.dumps(toys))
    same, trained = "share of equal outputs", f"validation NDCG@20 after {epochs} epochs"

    rows = {"mine": row(ours("mine"), peer("mine"), "Seq2Pat", same)}
    binary = ours("epoch", epochs=epochs, settings={}, more_epochs=10, weights=sasrec)
    rows["epoch"] = row(binary, plain("epoch", epochs=epochs), "plain", trained)
    settings = {"loss.name": "sampled-softmax", "loss.samples": SAMPLED_NEGATIVES}
    sampled = ours("epoch", epochs=epochs, settings=settings, more_epochs=3)
    by_loss = {
        name: row(mine, peer("epoch", epochs=epochs, loss=name, negatives=n), "RecTools", trained)
        for name, mine, n in (("BCE", binary, 1), ("sampled_softmax", sampled, SAMPLED_NEGATIVES))
    }
    rows["epoch_rectools"] = min(by_loss.values(), key=lambda one: one["ratio"]) | {
        "losses": by_loss
    }
    first = ours("pretrain", weights=regenerator)
    rows["pretrain"] = row(first, plain("pretrain"), "plain", "mean loss of the first steps")
    for name, weights, quality in (
        ("decode", regenerator, same),
        ("evaluate", sasrec, "validation NDCG@20 of one model"),
    ):
        rows[name] = row(
            ours(name, weights=weights), plain(name, weights=weights), "plain", quality
        )

    rows["personalizer"] = ours("personalizer", weights=regenerator)
    rows["flops"] = flops = ours("flops")
    flops["share"] = flops["per_epoch"] / binary["seconds"] / flops["matmul_rate"]
    return rows


def show(rows: Facts) -> None:
    print(f"{'':16}{'ratio':>8}{'target':>7}{'seconds':>18}{'peak MB':>14}{'quality':>18}")
    for key, target in TARGETS.items():
        one = rows[key]
        cells = [
            f"{one['ours'][field]:.4g} / {one['baseline'][field]:.4g}"
            for field in ("seconds", "peak_mb", "quality")
        ]
        print(
            f"{key:16}{one['ratio']:8.1f}{target:>7}{cells[0]:>18}{cells[1]:>14}"
            f"  {cells[2]}  (ours / {one['against']}; {one['quality']})"
        )
    print(f"A DR4SR+ epoch costs {rows['personalizer']['ratio']:.2f} DR4SR epochs.")
    share, precision = rows["flops"]["share"], rows["flops"]["precision"]
    print(f"SASRec does useful work at {share:.0%} of the {precision} matmul rate.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", default=".venv-rectools/bin/python")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--epochs", type=int, default=2)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        results = measure_all(Path(scratch), options.peer_python, options.threads, options.epochs)
    save("speed.json", results | {"machine": machine(options.threads)})
    show(results)
