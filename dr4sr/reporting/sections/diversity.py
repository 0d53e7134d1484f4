"""What diversity costs: accuracy against diversity along each method's dial."""

from typing import Any

from dr4sr.config.diversity import PLAIN, DiversifyConfig
from dr4sr.config.typed import convert
from dr4sr.reporting.axis import Axis
from dr4sr.reporting.study import Study

# A plot ends at this change in accuracy, in percent, unless a setting in use is below it.
_LOWEST = -10
_NAMES = {
    "recall": "Recall",
    "ndcg": "NDCG",
    "mean_distance": "Mean distance",
    "min_distance": "Least distance",
    "catalogue_coverage": "Catalogue coverage",
    "category_coverage": "Category coverage",
    "f": "F",
}


def trade_offs(study: Study) -> dict[str, Any]:
    rows = {name: study.first(name).record.diversity.get(name) for name in study.variants}
    return {name: _facts(study, row) for name, row in rows.items() if row}


def _down_to(curve: list[tuple[float, ...]], lowest: float) -> list[tuple[float, ...]]:
    """The curve until it leaves the plot for good."""
    last = max(number for number, (_, y) in enumerate(curve) if y >= lowest)
    if last == len(curve) - 1:
        return curve
    (x, y), (next_x, next_y) = curve[last : last + 2]
    return [*curve[: last + 1], (x + (next_x - x) * (y - lowest) / (y - next_y), lowest)]


def _facts(study: Study, row: dict[str, Any]) -> dict[str, Any]:
    accuracy, diversity = row["judged_by"]
    curves, used = {}, {}
    for method, key in row["stages"][min(row["stages"], key=int)].items():
        points = study.store.open(key).summary["curve"]
        if points and points[0][accuracy] and points[0][diversity]:
            curves[method] = [
                tuple(100 * (point[m] / points[0][m] - 1) for m in (diversity, accuracy))
                for point in points
            ]
            strengths = [point["strength"] for point in points]
            used[method] = curves[method][strengths.index(row["methods"][method]["strength"])]
    budget = convert(row["settings"]["diversify"], DiversifyConfig, "diversify").budget
    floor = None if budget is None else -100 * budget
    lowest = min(_LOWEST, floor or 0, *(y for _, y in used.values()))
    curves = {method: _down_to(curve, lowest) for method, curve in curves.items()}
    everything = [point for curve in curves.values() for point in curve]
    metrics = row["methods"][PLAIN]["test"]
    return row | {
        "curves": curves,
        "used": used,
        "floor": floor,
        "x": Axis(x for x, _ in everything),
        "y": Axis([floor or 0, *(y for _, y in everything)]),
        "labels": {m: f"{_NAMES[m.partition('@')[0]]}@{m.partition('@')[2]}" for m in metrics},
    }
