"""The stage that trains the regenerator."""

from dataclasses import replace

import numpy as np
import torch

from dr4sr.artifacts.files import read_table, write_tensors
from dr4sr.config.schedule import Schedule
from dr4sr.config.schema import Config, PairingConfig, RegeneratorConfig
from dr4sr.data.provenance import read_sequences
from dr4sr.errors import UserError
from dr4sr.progress import say
from dr4sr.regenerator.network import Regenerator
from dr4sr.regenerator.pairing import regenerator_sources
from dr4sr.regenerator.pretraining import PretrainingTask
from dr4sr.runs.store import WEIGHTS, Artifact
from dr4sr.stages.mine import PATTERNS
from dr4sr.stages.pair import PAIRS, plan_pair
from dr4sr.stages.stage import Job, Stage, Summary, Workspace
from dr4sr.training.optimizers import choose_updates

MIN_PAIRS = 50


def plan_pretrain(space: Workspace, config: Config, embeddings: Stage) -> Stage:
    pairs = replace(plan_pair(space, config), check=_require_pairs)
    inputs = {"patterns": pairs.inputs["patterns"], "pairs": pairs, "embeddings": embeddings}
    settings = {
        name: getattr(config, name) for name in ("regenerator", "pairing", "pretraining", "seed")
    }
    title, data = f"Regenerator, seed {config.seed}", {"train": space.digests.train}
    return Stage("pretrain", title, space, _pretrain, settings, inputs, data)


def _require_pairs(paired: Artifact) -> None:
    if paired.summary["pairs"] < MIN_PAIRS:
        mined = paired.input("patterns")
        mining = mined.depends["mining"]
        raise UserError(
            f"Too few patterns to train a regenerator: {mined.summary['patterns']} patterns give "
            f"{paired.summary['pairs']} pairs, and it takes {MIN_PAIRS}. Lower --beta (now "
            f"{mining['beta']}), raise --alpha (now {mining['alpha']}), use a longer log, or go "
            "without a regenerator: `dr4sr run --variants drawn`."
        )


def _pretrain(
    job: Job,
    regenerator: RegeneratorConfig,
    pairing: PairingConfig,
    pretraining: Schedule,
    seed: int,
) -> Summary:
    torch.manual_seed(seed)
    network = Regenerator(len(job.dataset.items), pairing.max_length, regenerator)
    network.start_from(job.inputs["embeddings"].weights()["items.weight"])
    choose_updates(network.items, pretraining)
    sources = regenerator_sources(job.dataset.train, pairing)[0]
    patterns = read_sequences(job.inputs["patterns"].path / PATTERNS)
    table = read_table(job.inputs["pairs"].path / PAIRS)
    pairs = np.array(table["source"]), np.array(table["pattern"])
    task = PretrainingTask(network, sources, patterns, pairs, pretraining.batch_size)
    history = job.fit(task, pretraining, seed)
    write_tensors(job.folder / WEIGHTS, network.state_dict())
    say(f"Trained the regenerator to a loss of {history.rounds[-1]['loss']:.3f}.")
    return {"rounds": history.rounds, "memory_shares": task.memory_shares()}
