"""The range that a numeric setting may take, for use in `Annotated`."""

import math
from dataclasses import dataclass
from typing import Annotated


@dataclass(frozen=True)
class Bounds:
    low: float
    high: float = math.inf
    why: str = ""


Count = Annotated[int, Bounds(1)]
Share = Annotated[float, Bounds(0, 1)]
Rate = Annotated[float, Bounds(0, 0.99)]
Positive = Annotated[float, Bounds(1e-12)]
NonNegative = Annotated[float, Bounds(0)]
