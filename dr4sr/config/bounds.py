"""The values that a setting may take, for use in `Annotated`."""

import math
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator, StringConstraints


@dataclass(frozen=True)
class Bounds:
    low: float
    high: float = math.inf
    why: str = ""

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return handler(Annotated[source, AfterValidator(self._check)])

    def _check(self, value: float) -> float:
        if self.low <= value <= self.high:
            return value
        span = f"from {self.low:g} to {self.high:g}"
        why = f": {self.why}" if self.why and value > self.high else ""
        limits = f"at least {self.low:g}" if self.high == math.inf else span
        raise ValueError(f"must be {limits}, not {value}{why}")


Count = Annotated[int, Bounds(1)]
Share = Annotated[float, Bounds(0, 1)]
Rate = Annotated[float, Bounds(0, 0.99)]
Positive = Annotated[float, Bounds(1e-12)]
NonNegative = Annotated[float, Bounds(0)]
# A key of a registry, in any letter case.
Name = Annotated[str, StringConstraints(to_lower=True)]
