"""The paper's plots of accuracy against K and γ, with its points beside ours."""

import io
from typing import Any

from matplotlib.figure import Figure

from dr4sr.evaluation.metrics import JUDGED_BY
from dr4sr.tables.formats import Result

_LABELS = {"k": "K, the number of memories", "gamma": "γ, from restricted to generalized"}


def plot_sweeps(result: Result, format: str) -> bytes:
    """A panel for each dataset and swept setting, and a line for each model and set of changes."""
    panels: dict[tuple[str, str], dict[str, list[Any]]] = {}
    for line in result["lines"]:
        variant, _, point = line["variant"].partition("@")
        setting, _, value = point.partition("=")
        if setting in _LABELS and "@" not in value:
            curves = panels.setdefault((line["dataset"], setting), {})
            name = f"{line['model']} on {variant}" + ", changed" * ("[" in line["preset"])
            labels = {"ours": f"{name}, test", "validation": f"{name}, validation"}
            for whose, label in (labels | {"paper": "published"}).items():
                figures = line[whose]
                if figures:
                    spread = line["deviation"].get(JUDGED_BY, 0) if whose == "ours" else 0
                    curves.setdefault(label, []).append((float(value), figures[JUDGED_BY], spread))
    rows = max(-(-len(panels) // 2), 1)
    figure = Figure(figsize=(8, 3 * rows), layout="constrained")
    for number, ((dataset, setting), curves) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, 2, number, xlabel=_LABELS[setting], ylabel=JUDGED_BY)
        axes.set_title(dataset, parse_math=False)
        for label, points in curves.items():
            x, y, spread = zip(*sorted(points), strict=True)
            style: dict[str, Any] = {"color": "grey", "ls": "--"} if label == "published" else {}
            axes.errorbar(x, y, spread, marker="o", label=label, **style)
        if curves:
            axes.set_xticks(sorted({point[0] for points in curves.values() for point in points}))
            axes.legend()
    figure.savefig(image := io.BytesIO(), format=format, dpi=120)
    return image.getvalue()
