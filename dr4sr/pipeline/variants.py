"""Training named variants over seeds, one after another or side by side."""

from collections.abc import Iterator, Sequence

from dr4sr.artifacts.store import Artifact
from dr4sr.baselines.registry import is_baseline
from dr4sr.config.load import for_variant
from dr4sr.errors import UserError
from dr4sr.models.plugins import forget_files
from dr4sr.models.registry import build_model
from dr4sr.pipeline.baselines import baseline_stage, check_baseline
from dr4sr.pipeline.checks import check_later_stages
from dr4sr.pipeline.context import Context
from dr4sr.pipeline.jobs import side_by_side
from dr4sr.pipeline.regeneration import StagedMaterial, enough_pairs
from dr4sr.pipeline.target import train_stage
from dr4sr.ranks import world_size

Trained = dict[str, dict[int, Artifact]]


def check_variants(context: Context, names: Sequence[str]) -> None:
    """Refuse a bad setting now, and not after the stages that come before its use."""
    for name in names:
        config, variant = for_variant(context.config, name)
        dataset = context.dataset
        check_later_stages(config, variant)
        if is_baseline(config.model):
            check_baseline(config, dataset, name)
        else:
            model = build_model(config.model, len(dataset.items), dataset.train, dataset.side_data)
            model.to(context.device)
    for config, variant in (for_variant(context.config, name) for name in names):
        if variant.shares.get("generated"):
            enough_pairs(context.using(config))


def train_variant(context: Context, name: str) -> Artifact:
    config, variant = for_variant(context.config, name)
    if is_baseline(config.model):
        return baseline_stage(context.using(config), name)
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
    yield from side_by_side(train_variant, work, jobs)


def train_variants(context: Context, names: Sequence[str]) -> Trained:
    config = context.config
    forget_files()
    check_variants(context, names)
    seeds = range(config.seed, config.seed + config.seeds)
    cells = [(name, seed) for name in names for seed in seeds]
    work = [(context.seeded(seed), name) for name, seed in cells]
    by_cell = {cells[number]: artifact for number, artifact in train_each(work, config.jobs)}
    return {name: {seed: by_cell[name, seed] for seed in seeds} for name in names}
