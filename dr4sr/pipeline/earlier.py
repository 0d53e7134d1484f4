"""What a new `run.json` takes over from the one that it replaces."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from dr4sr.artifacts.files import write_bytes, write_json
from dr4sr.artifacts.store import Artifact, Stage, Store
from dr4sr.errors import UserError
from dr4sr.pipeline.context import Context
from dr4sr.pipeline.variants import train_variant
from dr4sr.progress import say
from dr4sr.ranks import gather, rank
from dr4sr.recommender.stored_run import RECORD, read_record

Record = dict[str, Any]
EARLIER = "earlier"


class _FinishedOnly(Store):
    def get(self, stage: Stage, build: Callable[[Path], dict[str, Any]]) -> Artifact:
        return self.open(stage.key)


def replace_record(context: Context, new: Record) -> None:
    """Keep all that holds under the new settings. If that is not everything, keep a copy too."""
    path = context.store.run / RECORD
    if rank() == 0 and path.exists():
        try:
            old = read_record(path)
        except UserError:
            _set_aside(path, "was unreadable")
        else:
            new = _merged(context, old, new)
            if not _contains(new, old):
                _set_aside(path, "had results that this command's settings do not give")
    write_json(path, new)
    gather(None)


def _merged(context: Context, old: Record, new: Record) -> Record:
    finished = replace(context, store=_FinishedOnly(context.store.run))
    trained = dict(new["trained"])
    for name, seeds in old["trained"].items():
        # A comparison lists just the seeds that it compared.
        if name not in trained or "comparisons" not in new:
            others = {seed: key for seed, key in seeds.items() if seed not in trained.get(name, ())}
            valid = {seed: key for seed, key in others.items() if _gives(finished, name, seed, key)}
            if valid:
                trained[name] = valid | trained.get(name, {})
    merged = new | {"trained": trained}
    if "comparisons" in old and "comparisons" not in new:
        compared = {name: old["trained"][name] for name in old["variants"]}
        if _within(compared, trained):
            merged = old | merged | {"chosen": old["chosen"]}
            say(f"The run keeps its comparison, and its chosen variant is still {old['chosen']}.")
    refitted = {
        name: stages
        for name, stages in old.get("refitted", {}).items()
        if old["dataset"] == new["dataset"]
        and _within({name: {seed: old["trained"][name][seed] for seed in stages}}, trained)
    }
    merged.pop("refitted", None)
    return merged | {"refitted": refitted} if refitted else merged


def _gives(finished: Context, name: str, seed: str, key: str) -> bool:
    """Whether this command's settings, data and code would lead to that very stage."""
    try:
        return train_variant(finished.seeded(int(seed)), name).key == key
    except UserError:
        return False


def _within(some: Record, all_stages: Record) -> bool:
    return all(seeds.items() <= all_stages.get(name, {}).items() for name, seeds in some.items())


def _contains(new: Record, old: Record) -> bool:
    return all(_within(old.get(part, {}), new.get(part, {})) for part in ("trained", "refitted"))


def _set_aside(path: Path, why: str) -> None:
    content = path.read_bytes()
    copy = path.parent / EARLIER / f"run-{hashlib.sha256(content).hexdigest()[:16]}.json"
    copy.parent.mkdir(exist_ok=True)
    write_bytes(copy, content)
    say(f"The earlier {RECORD} {why}. It is kept as {copy}, and its stages stay.")
