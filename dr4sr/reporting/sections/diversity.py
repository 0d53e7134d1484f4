"""What diversity costs: accuracy against diversity along each method's dial."""

from typing import Any

from dr4sr.config.diversity import PLAIN, DiversifyConfig
from dr4sr.config.typed import convert
from dr4sr.reporting.axis import Axis
from dr4sr.reporting.study import Study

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
    rows = study.record.get("diversity", {})
    return {name: _facts(study, row) for name, row in rows.items() if name in study.variants}


def _facts(study: Study, row: dict[str, Any]) -> dict[str, Any]:
    accuracy, diversity = row["judged_by"]
    curves, used = {}, {}
    for method, key in row["stages"][min(row["stages"], key=int)].items():
        points = study.store.open(key).summary["curve"]
        if points and points[0][accuracy] and points[0][diversity]:
            curves[method] = [
                tuple(100 * (one[m] / points[0][m] - 1) for m in (diversity, accuracy))
                for one in points
            ]
            strengths = [one["strength"] for one in points]
            used[method] = curves[method][strengths.index(row["methods"][method]["strength"])]
    budget = convert(row["settings"]["diversify"], DiversifyConfig, "diversify").budget
    floor = None if budget is None else -100 * budget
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
