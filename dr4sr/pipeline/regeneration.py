"""The regenerator's stages: its item embeddings, its training, and decoding."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import torch

from dr4sr.artifacts.files import read_table, read_tensors, write_table, write_tensors
from dr4sr.artifacts.store import CHECKPOINT, Artifact, Stage
from dr4sr.config.schema import ModelConfig, Variant
from dr4sr.data.fingerprints import digest
from dr4sr.data.sequences import Sequences
from dr4sr.data.traced import Traced, from_arrow, to_arrow
from dr4sr.errors import UserError
from dr4sr.pipeline.context import Context
from dr4sr.pipeline.material import OriginalMaterial
from dr4sr.pipeline.patterns import (
    mine_stage,
    pair_stage,
    read_pairs,
    read_patterns,
    regenerator_sources,
)
from dr4sr.pipeline.target import train_stage
from dr4sr.progress import say
from dr4sr.recommender.weights import WEIGHTS
from dr4sr.regeneration.decoding import decode, distinct_outputs, distinct_share
from dr4sr.regeneration.pretraining import PretrainingTask
from dr4sr.regeneration.regenerator import Regenerator
from dr4sr.training.loop import fit
from dr4sr.training.optimizers import choose_updates

MIN_PAIRS = 50


def embedding_stage(context: Context) -> Artifact:
    """A SASRec on the original data. With equal settings, it is also the `original` variant."""
    config, pairing = context.config, context.config.pairing
    model = ModelConfig(
        name="sasrec",
        width=config.regenerator.width,
        max_length=pairing.max_length,
        long_histories=pairing.long_histories,
        attention_init=config.regenerator.attention_init,
        args=config.embedding.args,
    )
    loss, training = config.embedding.loss, config.embedding.training
    context = context.using(replace(config, model=model, loss=loss, training=training))
    shares = {"original": 1.0, "mined": float(config.embedding.patterns)}
    return train_stage(OriginalMaterial(context), Variant(shares), "item embeddings")


def _new_regenerator(context: Context) -> Regenerator:
    config = context.config
    return Regenerator(len(context.dataset.items), config.pairing.max_length, config.regenerator)


def enough_pairs(context: Context) -> Artifact:
    config, paired = context.config, pair_stage(context)
    if paired.summary["pairs"] < MIN_PAIRS:
        raise UserError(
            f"Too few patterns to train a regenerator: {mine_stage(context).summary['patterns']} "
            f"patterns give {paired.summary['pairs']} pairs, and it takes {MIN_PAIRS}. Lower "
            f"--beta (now {config.mining.beta}), raise --alpha (now {config.mining.alpha}), use a "
            "longer log, or go without a regenerator: `dr4sr run --variants drawn`."
        )
    return paired


def pretrain_stage(context: Context) -> Artifact:
    config, paired, embeddings = context.config, enough_pairs(context), embedding_stage(context)

    def build(folder: Path) -> dict[str, Any]:
        torch.manual_seed(config.seed)
        network, schedule = _new_regenerator(context), config.pretraining
        network.start_from(read_tensors(embeddings.path / WEIGHTS)["items.weight"])
        choose_updates(network.items, schedule)
        sources, patterns = regenerator_sources(context)[0], read_patterns(mine_stage(context))
        task = PretrainingTask(network, sources, patterns, read_pairs(paired), schedule.batch_size)
        history = fit(
            task, schedule, config.seed, context.device, folder / CHECKPOINT, "Regenerator"
        )
        write_tensors(folder / WEIGHTS, network.state_dict())
        say(f"Trained the regenerator to a loss of {history.rounds[-1]['loss']:.3f}.")
        return {"rounds": history.rounds, "memory_shares": task.memory_shares()}

    depends = {
        "pairs": paired.key,
        "embeddings": embeddings.key,
        "regenerator": config.regenerator,
        "pretraining": config.pretraining,
    }
    return context.store.get(Stage("pretrain", 1, depends), build)


def load_regenerator(context: Context, pretrained: Artifact) -> Regenerator:
    network = _new_regenerator(context)
    network.load_state_dict(read_tensors(pretrained.path / WEIGHTS))
    return network.to(context.device).eval()


def regenerate_stage(context: Context) -> Artifact:
    config, pretrained = context.config, pretrain_stage(context)

    def build(folder: Path) -> dict[str, Any]:
        (sources, users), count = regenerator_sources(context), config.regenerator.memories
        outputs = decode(
            load_regenerator(context, pretrained), sources, config.decoding, config.seed
        )
        generated = distinct_outputs(outputs, users, count)
        write_table(folder / "outputs.parquet", pa.table({"items": to_arrow(outputs)}))
        write_table(folder / "generated.parquet", generated.table())
        say(f"Generated {len(generated):,} distinct sequences.")
        return {
            "generated": len(generated),
            "mean_length": len(generated.sequences.items) / max(len(generated), 1),
            "distinct_share": distinct_share(outputs, count),
            "distinct_share_of_one_memory": 1 / count,
        }

    depends = {"regenerator": pretrained.key, "decoding": config.decoding}
    return context.store.get(Stage("regenerate", 1, depends), build)


def read_generated(regenerated: Artifact) -> Traced:
    return Traced.from_table(read_table(regenerated.path / "generated.parquet"))


def read_outputs(regenerated: Artifact) -> Sequences:
    """All K outputs of each of `regenerator_sources`, repeats and short ones included."""
    return from_arrow(read_table(regenerated.path / "outputs.parquet")["items"])


class StagedMaterial(OriginalMaterial):
    def generated(self) -> Traced:
        regenerated = regenerate_stage(self.context)
        # Two values of γ often write the same outputs, and then share their trained models.
        outputs = digest(regenerated.depends["regenerator"], read_outputs(regenerated))
        self.inputs[regenerated.key] = outputs
        return read_generated(regenerated)
