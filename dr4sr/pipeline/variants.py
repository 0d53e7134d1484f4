"""Training named variants over seeds, one after another or side by side."""

import multiprocessing
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed

import torch

from dr4sr.artifacts.store import Artifact
from dr4sr.config.load import for_variant
from dr4sr.errors import UserError
from dr4sr.models.registry import build_model
from dr4sr.pipeline.context import Context
from dr4sr.pipeline.regeneration import StagedMaterial
from dr4sr.pipeline.target import train_stage
from dr4sr.ranks import world_size
from dr4sr.regeneration.mixture import source_arguments

Trained = dict[str, dict[int, Artifact]]


def check_variants(context: Context, names: Sequence[str]) -> None:
    """Refuse a bad setting now, and not after the stages that come before its use."""
    for name in names:
        config, variant = for_variant(context.config, name)
        dataset = context.dataset
        build_model(config.model, len(dataset.items), dataset.train).to(context.device)
        for source in (*variant.shares, *config.sources):
            source_arguments(source, config.sources)


def train_variant(context: Context, name: str) -> Artifact:
    config, variant = for_variant(context.config, name)
    material = StagedMaterial(context.using(config))
    return train_stage(material, variant, f"{config.model.name} on {name}")


def train_each(work: Sequence[tuple[Context, str]], jobs: int) -> Iterator[tuple[int, Artifact]]:
    """Yield each variant's place in `work` and its stage, as it finishes."""
    jobs = min(jobs, len(work))
    if jobs == 1:
        yield from ((number, train_variant(*one)) for number, one in enumerate(work))
        return
    if world_size() > 1:
        raise UserError("Use either --jobs or torchrun, not both.")
    threads = max(torch.get_num_threads() // jobs, 1)
    spawn = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(jobs, spawn, torch.set_num_threads, (threads,))
    try:
        places = {pool.submit(train_variant, *one): number for number, one in enumerate(work)}
        yield from ((places[done], done.result()) for done in as_completed(places))
    finally:
        pool.shutdown(cancel_futures=True)


def train_variants(context: Context, names: Sequence[str]) -> Trained:
    config = context.config
    check_variants(context, names)
    seeds = range(config.seed, config.seed + config.seeds)
    cells = [(name, seed) for name in names for seed in seeds]
    work = [(context.seeded(seed), name) for name, seed in cells]
    by_cell = {cells[number]: artifact for number, artifact in train_each(work, config.jobs)}
    return {name: {seed: by_cell[name, seed] for seed in seeds} for name in names}
