"""The loop of docs/own-loop.md on Beauty's `original` and `taught`, into results/own-loop.json."""

import argparse
import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

import dr4sr
from dr4sr.evaluation.metrics import summarise
from dr4sr.training.devices import uses_bfloat16

HERE, PATIENCE = Path(__file__).parent, 2
EXAMPLE = {}
exec(
    re.search("# my_loop.py(.*?)```", (HERE.parent / "docs/own-loop.md").read_text(), re.S)[1],
    EXAMPLE,
)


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


def train(data):
    torch.manual_seed(0)
    model, epochs = EXAMPLE["Model"](len(data.items)), []
    optimizer = torch.optim.Adam(model.parameters(), 3e-3, fused=True)
    lower = uses_bfloat16("auto", torch.device("cpu"))
    model.forward = torch.autocast("cpu", enabled=lower)(model.forward)
    while len(epochs) <= PATIENCE or max(epochs) in epochs[-PATIENCE:]:
        EXAMPLE["train_epoch"](model.train(), optimizer, data)
        forward = vars(model).pop("forward")
        epochs.append(score(model, data, "validation")["ndcg@20"])
        if epochs[-1] == max(epochs):
            best = {name: tensor.clone() for name, tensor in model.state_dict().items()}
        model.forward = forward
        print(epochs, flush=True)
    del model.forward
    model.load_state_dict(best)
    return {"validation_by_epoch": epochs, "test": score(model, data, "test")}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", type=Path, default=Path("runs/teacher/beauty"))
    parser.add_argument("--to", type=Path, default=HERE / "results/own-loop.json")
    options, results = parser.parse_args(), {}
    for variant in ("original", "taught"):
        with TemporaryDirectory() as folder:
            dr4sr.regenerate("beauty", variant, out=options.run)
            dr4sr.export(options.run, "packed", folder, variant)
            results[variant] = train(dr4sr.TrainingSet.load(folder))
    options.to.write_text(json.dumps(results, indent=1) + "\n")
