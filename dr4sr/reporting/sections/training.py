"""How the run went: its learning curves, its time and its settings."""

from typing import Any

import yaml

from dr4sr.reporting.axis import Axis
from dr4sr.reporting.study import Study

_STAGE_NAMES = {
    "mine": "Mine patterns",
    "pair": "Pair sequences with patterns",
    "train": "Other trainings: embeddings and earlier trials",
    "pretrain": "Train the regenerator",
    "regenerate": "Regenerate",
    "teacher": "Fit the teacher",
    "labels": "Label the prefixes",
    "written": "Write the teacher's sequences",
    "source": "Draw sources",
}


def curves(study: Study) -> dict[str, Any] | None:
    lines = {
        name: [
            [(figures["step"], figures["score"]) for figures in stage.summary["rounds"]]
            for stage in seeds.values()
        ]
        for name, seeds in study.variants.items()
        if all(stage.summary.get("rounds") for stage in seeds.values())
    }
    if not lines:
        return None
    steps, scores = zip(
        *(p for seeds in lines.values() for line in seeds for p in line), strict=True
    )
    return {"lines": lines, "x": Axis(steps), "y": Axis(scores)}


def times(study: Study) -> dict[str, Any]:
    names: dict[str, str] = {}
    for name, seeds in study.variants.items():
        for stage in seeds.values():
            names.setdefault(stage.key, f"Train on {name}")
    rows: dict[str, dict[str, float]] = {}
    for key, stage in study.lineage(names).items():
        name = names.get(key) or _STAGE_NAMES.get(stage.name, stage.name.capitalize())
        row = rows.setdefault(name, {"count": 0, "seconds": 0, "cpu_seconds": 0})
        row["count"] += 1
        row["seconds"] += stage.seconds
        row["cpu_seconds"] += stage.cpu_seconds
    return rows


def settings(study: Study) -> str:
    recipe = study.record.config
    return yaml.safe_dump(recipe, sort_keys=False, allow_unicode=True, default_flow_style=None)
