"""An axis with round ticks. Places are percentages, so a chart fits any width."""

import math
from collections.abc import Iterable


class Axis:
    """Covers `values` and zero."""

    def __init__(self, values: Iterable[float], intervals: int = 4) -> None:
        points = [0.0, *values]
        low, high = min(points), max(points)
        high += low == high
        rough = (high - low) / intervals
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
        self.ticks = [step * n for n in range(math.floor(low / step), math.ceil(high / step) + 1)]
        self._decimals = max(-math.floor(math.log10(step) + 1e-9), 0)

    def place(self, value: float) -> float:
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)

    def label(self, tick: float) -> str:
        return f"{tick:,.{self._decimals}f}".replace("-", "−") if tick else "0"
