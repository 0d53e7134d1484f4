"""Every model, loss and command on CUDA against the CPU, and the benchmark, into results/gpu.json.

A check that fails is recorded and the others go on, so that one visit to a GPU finds every fault.
The benchmark needs Toys in DR4SR_DATA or in the cache.
"""

import argparse
import json
import os
import sys
import traceback
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from pytorch_lightning import Callback
from speed.harness import RESULTS, command_seconds, measure, timed
from tasks import NETWORKS, task_of

import dr4sr
from dr4sr.config.load import for_variant, load_config
from dr4sr.data.demo import demo_frame
from dr4sr.data.load import load_dataset
from dr4sr.evaluation.ranking import rank_targets
from dr4sr.losses.registry import LOSSES
from dr4sr.models.registry import model_class
from dr4sr.models.sasrec import SASRec
from dr4sr.nn.dropout import Dropout
from dr4sr.rerank.registry import RERANKERS
from dr4sr.training.devices import choose_device
from dr4sr.training.loop import fit
from dr4sr.training.target import PersonalizedTask

LOG = "demo"
SHORT = {"round_steps": 40, "max_rounds": 3, "scale_rounds": False, "warmup_steps": 10}
BRIEF = {
    "data.split": "leave-one-out",
    "training": SHORT,
    "embedding.training": SHORT,
    "pretraining": {"round_steps": 40, "max_rounds": 1},
    "personalizer.interval": 10,
    "run.dropouts": [],
    "run.refit": False,
    "simulate.d2rl.episodes": 1,
}
# Trainings differ in their random draws, so their scores agree only roughly.
SAME_STEP, SAME_SCORE = 2e-3, 0.25


def require(difference, limit):
    if not difference <= limit:
        raise AssertionError(f"The difference is {difference:.3g}, and the limit {limit}.")
    return float(difference)


def without_dropout(task, device):
    own = deepcopy(task).to(device)
    for dropout in (part for part in own.modules() if isinstance(part, Dropout)):
        dropout.rate = 0
    return own


def step(dataset, setting, device):
    """One batch's loss, gradients and ranks in float32. Then some steps in the usual precision."""
    config = load_config(settings=setting)
    task = task_of(dataset, config)
    batch = task.data.sample(64, np.random.default_rng(0))

    def results(on):
        own = without_dropout(task, on)
        torch.manual_seed(0)
        (loss := own.loss(batch.to(on))).backward()
        gradients = [p.grad.to_dense().flatten() for p in own.parameters() if p.grad is not None]
        ranks = rank_targets(own.eval().model, dataset.validation, dataset.mask_history, 100)
        return loss.detach().cpu(), torch.cat(gradients).cpu(), ranks

    (*theirs, their_ranks), (*ours, our_ranks) = results(torch.device("cpu")), results(device)
    errors = [float((a - b).norm() / b.norm()) for a, b in zip(ours, theirs, strict=True)]
    require(np.mean(our_ranks != their_ranks), 0.02)
    schedule = for_variant(config, "original")[0].training
    fit(task, replace(schedule, round_steps=3, max_rounds=1), device=device)
    return require(max(errors), SAME_STEP)


def outer_step(dataset, model, device):
    """DR4SR+'s hypergradient, which is the personalizer's velocity after one step with no decay."""
    settings = {"model.name": model, "personalizer": {"warmup_rounds": 0, "weight_decay": 0}}
    config = load_config(settings=settings)
    plain = task_of(dataset, config)
    task = PersonalizedTask(plain, plain.data, config.personalizer, "bilevel")
    task.personalizer.eval()  # Its noise would differ by device.

    def velocity(on):
        own = without_dropout(task, on)
        torch.manual_seed(0)
        own.after_step(None)
        return own.personalizer.velocity.cpu()

    ours, theirs = velocity(device), velocity(torch.device("cpu"))
    return require((ours - theirs).norm() / theirs.norm(), SAME_STEP)


def uneven(device):
    """One long sequence among short ones, whose attention is sparse on a GPU too."""
    batch = dr4sr.Batch(dr4sr.Sequences.from_lists([[0] * 4] * 500 + [[0] * 300]))
    encoder, x = SASRec(64, 300, dropout=0), torch.randn(len(batch.items), 64, requires_grad=True)

    def gradient(on):
        states = deepcopy(encoder).to(on)(x.to(on), batch.to(on))
        return torch.autograd.grad(states.sin().sum(), x)[0]

    ours, theirs = gradient(device), gradient(torch.device("cpu"))
    return require((ours - theirs).norm() / theirs.norm(), SAME_STEP)


def run(folder, device):
    def scores(name, on):
        options = {"variants": "dr4sr,dr4sr+,taught", "diversify": "all" if name == "run" else None}
        found = dr4sr.run(LOG, out=folder / name, settings=BRIEF, device=on, seeds=1, **options)
        return np.array([own["validation"]["ndcg@20"] for own in found["variants"].values()])

    return require(abs(scores("run", str(device)) / scores("cpu", "cpu") - 1).max(), SAME_SCORE)


def lists(folder, method, device):
    """The share of places at which the lists differ."""
    load = partial(dr4sr.Recommender.load, folder / "run", diversify=method)
    ours, theirs = (load(device=on).recommend(demo_frame())["item"] for on in (str(device), "cpu"))
    return require(float((ours != theirs).mean()), 0.02)


class Interruption(Callback):
    due = True

    def on_train_batch_end(self, trainer, module, *_):
        if Interruption.due and module.history.steps == 50:
            Interruption.due = False
            raise KeyboardInterrupt


def resumed(folder, device):
    def score(name):
        options = {"settings": BRIEF, "device": str(device), "callbacks": [Interruption()]}
        return dr4sr.train(LOG, "original", out=folder / name, **options)["validation"]["ndcg@20"]

    try:
        score("resumed")
    except KeyboardInterrupt:
        return require(abs(score("resumed") / score("whole") - 1), 0.05)
    raise AssertionError("The training was not interrupted.")


def commands(folder, device):
    """The rest, which must finish and write what they promise."""
    options = {"out": folder / "run", "settings": BRIEF, "device": str(device)}
    return {
        "melt": dr4sr.train(LOG, model="melt", **options)["validation"]["ndcg@20"],
        "simulate": list(dr4sr.simulate(LOG, **options)["agents"]),
        "export": dr4sr.export(folder / "run", "packed", folder / "export", "dr4sr+")["files"],
    }


def epochs(device):
    timing = partial(measure, threads=os.cpu_count(), epochs=5, device=str(device))
    found = {}
    for loss, samples in (("binary", 0), ("sampled-softmax", 1024)):
        ours = timing("ours.py", "epoch", settings={"loss.name": loss})
        plain = timing("plain.py", "epoch", samples=samples)
        found[loss] = {"ratio": plain["seconds"] / ours["seconds"], "ours": ours, "baseline": plain}
    return found


def checks(folder, device, benchmark):
    dataset = load_dataset(LOG, load_config(settings=BRIEF).data)
    for name in (*NETWORKS, *LOSSES):
        setting = {"loss.name" if name in LOSSES else "model.name": name}
        yield f"step, {name}", partial(step, dataset, setting, device)
    lazy = {"training.embedding_updates": "lazy"}
    yield "step, lazy updates", partial(step, dataset, lazy, device)
    for name in (name for name in NETWORKS if not model_class(name).original_only):
        yield f"outer step, {name}", partial(outer_step, dataset, name, device)
    yield "uneven lengths", partial(uneven, device)
    yield "run", partial(run, folder, device)
    for method in ("off", *RERANKERS):
        yield f"recommend, {method}", partial(lists, folder, method, device)
    yield "resumed", partial(resumed, folder, device)
    yield "commands", partial(commands, folder, device)
    if benchmark:
        yield "epoch", partial(epochs, device)
        arguments = "run", "toys", "--device", device, "--out", folder / "toys"
        yield "default run on Toys", partial(command_seconds, *arguments)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cpu tries the script itself")
    parser.add_argument("--benchmark", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--to", type=Path, default=RESULTS / "gpu.json")
    options, results = parser.parse_args(), {}
    try:
        device = choose_device(options.device)
    except dr4sr.UserError:
        parser.error(f"This machine has no device {options.device}.")
    if device.type == "cpu" and options.to == RESULTS / "gpu.json":
        parser.error("A trial on the CPU needs a file of its own. Give --to.")
    # Or cuDNN's GRU would round to ten bits, and miss the CPU's step.
    torch.backends.cudnn.allow_tf32 = False
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"
    with TemporaryDirectory() as scratch:
        for title, check in checks(Path(scratch), device, options.benchmark):
            try:
                results[title] = dict(zip(("seconds", "result"), timed(check), strict=True))
            except Exception as error:
                traceback.print_exc()
                results[title] = {"failed": f"{type(error).__name__}: {error}"}
            print(title, results[title], flush=True)
            record = {"device": name, "torch": torch.__version__, "checks": results}
            options.to.write_text(json.dumps(record, indent=1) + "\n")
    sys.exit(any("failed" in result for result in results.values()))
