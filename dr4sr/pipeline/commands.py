"""The stage commands as functions. Each returns what the command prints with `--json`.

All take a log (a benchmark's name, `demo`, a path or a DataFrame) and the keywords of `Options`.
Torch is imported only by those that need it, so `inspect` and `mine` start at once.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypedDict, Unpack

from dr4sr.artifacts.store import Store
from dr4sr.config.load import load_config
from dr4sr.config.schema import Config
from dr4sr.data.inspect import inspect_log
from dr4sr.data.load import Source, load_dataset
from dr4sr.pipeline.context import Context
from dr4sr.pipeline.patterns import mine_stage, pair_stage

Result = dict[str, Any]


class Options(TypedDict, total=False):
    out: str | Path | None
    preset: str | None
    config: str | Path | None
    # Any settings, by dotted name, as with `--set`.
    settings: Mapping[str, Any] | None
    model: str | type | None
    loss: str | None
    similarity: str | None
    negatives: str | None
    alpha: int | None
    beta: int | None
    gamma: float | None
    seed: int | None
    seeds: int | None
    device: str | None
    jobs: int | None
    variants: str | list[str] | None
    blend: str | None
    diversify: str | list[str] | None
    strength: float | None
    window: int | None
    max_accuracy_loss: str | float | None
    user: str | int | None
    item: str | int | None
    time: str | int | None
    event: str | int | None


def configure(options: Options) -> Config:
    rest: dict[str, Any] = {key: value for key, value in options.items() if key != "out"}
    return load_config(recipe=rest.pop("config", None), **rest)


@contextmanager
def opened(data: Source, options: Options) -> Iterator[Context]:
    config = configure(options)
    dataset = load_dataset(data, config.data)
    default = Path("runs", dataset.name.lstrip(".").partition(".")[0])
    store = Store(Path(options.get("out") or default).expanduser())
    with store.claimed():
        yield Context.of(dataset, config, store)


def inspect(data: Source, sequences: bool = False, **options: Unpack[Options]) -> Result:
    """Say how the log was read."""
    return inspect_log(data, configure(options).data, sequences)


def mine(data: Source, **options: Unpack[Options]) -> Result:
    """Mine patterns from the training split, and pair the sequences with them."""
    with opened(data, options) as context:
        mined = mine_stage(context)
        return mined.summary | pair_stage(context).summary | {"path": str(mined.path)}


def pretrain(data: Source, **options: Unpack[Options]) -> Result:
    """Train the regenerator."""
    with opened(data, options) as context:
        from dr4sr.pipeline.regeneration import pretrain_stage
        from dr4sr.pipeline.variants import check_variants

        check_variants(context, ["dr4sr"])
        pretrained = pretrain_stage(context)
        return {
            "loss": pretrained.summary["rounds"][-1]["loss"],
            "memory_shares": pretrained.summary["memory_shares"],
            "path": str(pretrained.path),
        }


def regenerate(data: Source, **options: Unpack[Options]) -> Result:
    """Write the regenerated training set."""
    with opened(data, options) as context:
        from dr4sr.pipeline.record import write_regenerated
        from dr4sr.pipeline.regeneration import regenerate_stage
        from dr4sr.pipeline.variants import check_variants

        check_variants(context, ["dr4sr"])
        summary = regenerate_stage(context).summary
        path, count = write_regenerated(context)
        return {"sequences": count} | summary | {"path": str(path)}


def train(data: Source, variant: str | None = None, **options: Unpack[Options]) -> Result:
    """Train and score one model on one variant: by default dr4sr, or original for a baseline."""
    with opened(data, options) as context:
        from dr4sr.pipeline.experiment import train_one

        return train_one(context, variant)


def run(data: Source, **options: Unpack[Options]) -> Result:
    """Run every stage, compare the variants and choose one."""
    with opened(data, options) as context:
        from dr4sr.pipeline.experiment import run_all

        return run_all(context)
