"""The loop of docs/own-loop.md on Beauty's `original` and `taught`, into results/own-loop.json."""

import argparse
import json
import re
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

import dr4sr
from dr4sr.evaluation.metrics import summarise
from dr4sr.training.devices import autocast

HERE, PATIENCE = Path(__file__).parent, 2
# What the search of `run` chooses on Beauty.
DROPOUTS = {"original": 0.5, "taught": 0.1}


def documented_loop():
    page, names = (HERE.parent / "docs/own-loop.md").read_text(), {}
    exec(re.search("# my_loop.py(.*?)```", page, re.S)[1], names)
    return names["Model"], names["train_epoch"]


@torch.no_grad()
def score(model, data, split):
    histories, targets = data.held_out(split)
    lengths, ranks = (histories != data.padding_id).sum(1), []
    for rows in lengths.argsort().split(256):
        seen = histories[rows, : lengths[rows].max()]
        logits = model.eval()(seen, (torch.arange(len(rows)), lengths[rows] - 1))
        logits.scatter_(1, torch.where(seen == data.padding_id, seen[:, :1], seen), -torch.inf)
        ranks.append(logits.ge_(logits.gather(1, targets[rows, None])).sum(1))
    return summarise(torch.cat(ranks).long().numpy())


def train(data, dropout):
    torch.manual_seed(0)
    Model, train_epoch = documented_loop()
    model, scores = Model(len(data.items), dropout), []
    average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(0.99))
    optimizer = torch.optim.Adam(model.parameters(), 3e-3, fused=True)

    # Training alone is in the package's precision. The average was copied before this.
    model.forward = autocast("auto", torch.device("cpu"))(model.forward)
    while len(scores) <= PATIENCE or max(scores) in scores[-PATIENCE:]:
        train_epoch(model, average, optimizer, data)
        scores.append(score(average, data, "validation")["ndcg@20"])
        if scores[-1] == max(scores):
            best = deepcopy(average)
        print(f"Epoch {len(scores)}: validation NDCG@20 {scores[-1]:.4f}", flush=True)
    return {"validation_by_epoch": scores, "test": score(best, data, "test")}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", type=Path, default=Path("runs/own-loop"))
    parser.add_argument("--to", type=Path, default=HERE / "results/own-loop.json")
    options, results = parser.parse_args(), {}
    for variant, dropout in DROPOUTS.items():
        with TemporaryDirectory() as folder:
            dr4sr.regenerate("beauty", variant, out=options.run)
            dr4sr.export(options.run, "packed", folder, variant)
            results[variant] = train(dr4sr.TrainingSet.load(folder), dropout)
    results = json.loads(json.dumps(results), parse_float=lambda text: round(float(text), 5))
    options.to.write_text(json.dumps(results, indent=1) + "\n")
