"""Gains by the length of a user's history, and by the popularity of the item to be found."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dr4sr.data.sequences import Ints
from dr4sr.reporting.axis import Axis
from dr4sr.reporting.study import Study

_GROUPS = 4


def groups(values: Ints) -> dict[str, NDArray[np.bool_]]:
    """Ranges of about equal size, by their labels. Equal values stay together."""
    tops = np.unique(np.quantile(values, np.arange(1, _GROUPS + 1) / _GROUPS, method="lower"))
    numbers, found = np.searchsorted(tops, values), {}
    for number, top in enumerate(tops):
        bottom = values[numbers == number].min()
        found[f"{bottom:,}–{top:,}" if bottom < top else f"{top:,}"] = numbers == number
    return found


def kinds(study: Study) -> dict[str, Any] | None:
    found = {kind: models for kind, models in study.evidence.slices.items() if models}
    return found if len(found) > 1 else None


def slices(study: Study) -> dict[str, Any] | None:
    evidence, dataset = study.evidence, study.dataset
    others = [
        n
        for n in study.variants
        if n != evidence.reference and not evidence.unconverged(n, evidence.reference)
    ]
    if not others:
        return None
    counts = np.bincount(dataset.train.items, minlength=len(dataset.with_later_items().items))
    cuts = {
        "Items in the user's history": groups(dataset.test.histories.lengths),
        "Times that the target occurs in training": groups(counts[dataset.test.targets]),
    }
    comparisons = sum(map(len, cuts.values()))
    theirs, charts = study.variants[evidence.reference], {}
    for name in sorted(others, key=lambda name: name != evidence.subject):
        gains = {
            title: {
                label: evidence.difference(study.variants[name], theirs, comparisons, members)
                for label, members in cut.items()
            }
            for title, cut in cuts.items()
        }
        ends = (end for cut in gains.values() for g in cut.values() for end in (g.low, g.high))
        charts[name] = gains, Axis(ends)
    return {"charts": charts, "members": cuts}
