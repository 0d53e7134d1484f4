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
# The key of a stage, by variant and seed.
Cells = dict[tuple[str, str], str]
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
    """`trained` keeps one set of seeds, so that it can be compared. The rest goes to `others`."""
    finished, made = replace(context, store=_FinishedOnly(context.store.run)), _cells(new)
    valid = made | {
        cell: key
        for cell, key in _cells(old).items()
        if cell not in made and _gives(finished, *cell, key)
    }
    merged = new
    if "comparisons" in old and "comparisons" not in new:
        compared = {
            cell: key for cell, key in _flat(old["trained"]).items() if cell[0] in old["variants"]
        }
        if compared.items() <= valid.items():
            config = new["config"] | {key: old["config"][key] for key in ("seed", "seeds", "run")}
            merged = old | {"config": config, "dataset": new["dataset"]}
            say(f"The run keeps its comparison, and its chosen variant is still {old['chosen']}.")
    trained = merged["trained"]
    if "comparisons" not in new:
        seeds = list(trained[merged["chosen"]])
        trained = {
            name: {seed: valid[name, seed] for seed in seeds}
            for name in (*old["trained"], *(name for name, _ in valid))
            if all((name, seed) in valid for seed in seeds)
        }
    refitted = {
        cell: key
        for cell, key in _flat(old.get("refitted", {})).items()
        if old["dataset"] == new["dataset"] and _unchanged(cell, old, valid)
    }
    for kind in ("blends", "diversity"):
        rows = {
            name: row
            for name, row in old.get(kind, {}).items()
            if all(_unchanged((name, seed), old, valid) for seed in row["stages"])
        }
        merged = merged | {kind: rows | new.get(kind, {})}
    others = {cell: key for cell, key in valid.items() if cell not in _flat(trained)}
    merged = merged | {"trained": trained, "others": _nested(others), "refitted": _nested(refitted)}
    return {name: value for name, value in merged.items() if value or name in new}


def _unchanged(cell: tuple[str, str], old: Record, valid: Cells) -> bool:
    return cell in valid and valid[cell] == _cells(old).get(cell)


def _flat(stages: Record) -> Cells:
    return {(name, seed): key for name, seeds in stages.items() for seed, key in seeds.items()}


def _nested(cells: Cells) -> Record:
    stages: Record = {}
    for (name, seed), key in cells.items():
        stages.setdefault(name, {})[seed] = key
    return stages


def _cells(record: Record) -> Cells:
    return _flat(record["trained"]) | _flat(record.get("others", {}))


def _gives(finished: Context, name: str, seed: str, key: str) -> bool:
    """Whether this command's settings, data and code would lead to that very stage."""
    try:
        return train_variant(finished.seeded(int(seed)), name).key == key
    except UserError:
        return False


def _contains(new: Record, old: Record) -> bool:
    refits = [_flat(one.get("refitted", {})).items() for one in (old, new)]
    return _cells(old).items() <= _cells(new).items() and refits[0] <= refits[1]


def _set_aside(path: Path, why: str) -> None:
    content = path.read_bytes()
    copy = path.parent / EARLIER / f"run-{hashlib.sha256(content).hexdigest()[:16]}.json"
    copy.parent.mkdir(exist_ok=True)
    write_bytes(copy, content)
    say(f"The earlier {RECORD} {why}. It is kept as {copy}, and its stages stay.")
