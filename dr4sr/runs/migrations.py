"""From format 1 to format 2. Readers apply these in memory, and change nothing on disk."""

import re
from typing import Any

import numpy as np

from dr4sr.config.recipes import merge
from dr4sr.data.sequences import Ints
from dr4sr.evaluation.metrics import MISS

Json = dict[str, Any]
_KEY = re.compile(r"[a-z-]+-[0-9a-f]{16}")
# The role of an input, by the kind of its stage or by its name among the dependencies.
_ROLES = {"mine": "patterns", "regenerate": "generated", "train": "base", "pretrained": "base"}
# What format 1 always did, where a later setting has another default.
_FORMER_DEFAULTS = {"data": {"split": "leave-one-out", "ties": "file-order", "bound_users": False}}


def manifest_from_format_1(manifest: Json) -> Json:
    """Format 1 listed inputs among the settings, and a model's arguments beside its shape."""
    name, depends = manifest["stage"]["name"], dict(manifest["stage"]["depends"])
    inputs = {_ROLES[key.partition("-")[0]]: key for key in manifest["summary"].get("inputs", ())}
    for role, value in list(depends.items()):
        if isinstance(value, str) and _KEY.fullmatch(value):
            inputs[_ROLES.get(role, role)] = depends.pop(role)
    if "dsl" in depends:
        inputs["kernel"] = depends["dsl"]["kernel"]
    if name == "blend":
        inputs, depends = {"base": inputs["network"]}, {"model": {"name": "blend"}}
    elif "model" in depends:
        depends["model"] = _model(dict(depends["model"]))
    name = {"melt": "train", "blend": "baseline"}.get(name, name)
    kept = {key: value for key, value in manifest.items() if key != "stage"}
    return kept | {"name": name, "depends": depends, "inputs": inputs}


def _model(stored: Json) -> Json:
    model: Json = {
        key: stored.pop(key) for key in ("name", "code", "width", "max_length") if key in stored
    }
    if similarity := stored.pop("similarity", None):
        model |= {"similarity": similarity["name"], "similarity_args": similarity["args"]}
    if model["name"] in ("lrml", "mrmn") and "code" not in model:
        stored["squared"] = True
    return model | {"args": stored["args"] if "code" in model else stored}


def ranks_from_format_1(ranks: Ints) -> Ints:
    """21 stood for any rank past 20."""
    return np.where(ranks > 20, MISS, ranks)


def records_from_format_1(record: Json) -> list[Json]:
    """Format 1 had one record, with `others` for the models that it did not compare."""
    config = merge(record["config"], _FORMER_DEFAULTS)
    if config["loss"]["negatives"] == "two-stage":
        config["loss"]["max_weight"] = None
    record = record | {"config": config}
    shared = {"command": "train", "config": record["config"], "dataset": record["dataset"]}
    others = [
        shared | {"trained": {name: seeds}, "chosen": name}
        for name, seeds in record.get("others", {}).items()
    ]
    own = {key: value for key, value in record.items() if key != "others"}
    return [*others, own | {"command": "run" if "comparisons" in record else "train"}]
