"""The settings that `tune` searches, each with a list of values or a range."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from dr4sr.config.recipes import merge
from dr4sr.config.typed import Section, convert
from dr4sr.errors import UserError

# They say what is measured, or how often, so trials that differ in them cannot be compared.
_FIXED = (
    "data",
    "evaluation",
    "run",
    "variants",
    "models",
    "preset",
    "seed",
    "seeds",
    "jobs",
    "device",
)


@dataclass(frozen=True)
class Range(Section):
    low: float
    high: float
    log: bool = False
    # True if both ends are written as whole numbers, and lie more than 1 apart.
    whole: bool = False

    @property
    def ends(self) -> list[float]:
        return [int(end) if self.whole else end for end in (self.low, self.high)]


DEFAULT_SPACE: dict[str, Range | list[Any]] = {
    "training.learning_rate": Range(5e-4, 1e-2, log=True),
    "model.args.dropout": Range(0.1, 0.6),
}


def parse_space(given: Mapping[str, Any], prefix: str = "") -> dict[str, Range | list[Any]]:
    space: dict[str, Range | list[Any]] = {}
    for name, own in merge({}, given).items():
        path = prefix + name
        if path in _FIXED:
            raise UserError(f"tune cannot search `{path}`. Set it with --set.")
        if isinstance(own, Mapping) and not {"low", "high"} & own.keys():
            space |= parse_space(own, f"{path}.")
        elif isinstance(own, Mapping):
            found = convert(own, Range, path)
            if found.low >= found.high or (found.log and found.low <= 0):
                raise UserError(f"For {path}, low must be below high, and above 0 with `log`.")
            whole = all(str(own[end]).isdecimal() for end in ("low", "high"))
            space[path] = replace(found, whole=whole and found.high - found.low > 1)
        elif isinstance(own, list | tuple) and own:
            space[path] = list(own)
        else:
            raise UserError(f"Give {path} a list of values, or a range: {{low: 0.1, high: 0.5}}.")
    if not space:
        raise UserError("The search space names no setting.")
    return space
