"""The report's sections, in order.

To add one, write a function from the `Study` to its facts, a template `templates/NAME.html` that
shows `facts`, and a line here. A section with no facts is left out.
"""

from collections.abc import Callable
from typing import Any

from dr4sr.reporting.sections import (
    data,
    diversity,
    examples,
    lists,
    results,
    slices,
    training,
    weights,
)
from dr4sr.reporting.study import Study

SECTIONS: list[tuple[str, str, Callable[[Study], Any]]] = [
    ("verdict", "Verdict", results.verdict),
    ("variants", "Variants and baselines", results.variants),
    ("kinds", "Repeats and new items", slices.kinds),
    ("lists", "Example lists", lists.example_lists),
    ("curves", "Learning curves", training.curves),
    ("slices", "Who gains", slices.slices),
    ("diversity", "Accuracy against diversity", diversity.trade_offs),
    ("data", "The data before and after", data.before_and_after),
    ("taught", "What the teacher wrote", examples.taught),
    ("examples", "Regenerated sequences", examples.examples),
    ("weights", "Personalizer weights", weights.heat_maps),
    ("time", "Time per stage", training.times),
    ("settings", "Settings", training.settings),
    ("next", "What to do next", results.next_step),
]
