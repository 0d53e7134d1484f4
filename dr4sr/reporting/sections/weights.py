"""The paper's heat map of the personalizer's weights, for each target model in the folder."""

from typing import Any

from dr4sr.reporting.study import Study


def heat_maps(study: Study) -> list[dict[str, Any]]:
    stages = {
        f"{study.record.model_name} on {name}": study.first(name).stage for name in study.variants
    }
    # For each other model on this split, its latest training under the bi-level step.
    for record in study.related():
        for name, seeds in record.trained.items():
            bilevel = record.config["variants"][name]["personalizer"] == "bilevel"
            stage = study.stages.get(seeds[min(seeds)])
            if stage and bilevel and record.model_name != study.record.model_name:
                stages.setdefault(
                    f"{record.model_name}, from another command in this folder", stage
                )
    weighted = {title: stage for title, stage in stages.items() if "personalizer" in stage.summary}
    return [_heat_map(title, stage.summary) for title, stage in weighted.items()]


def _heat_map(title: str, summary: dict[str, Any]) -> dict[str, Any]:
    kept = summary["personalizer"]
    weights = [weight for row in kept["weights"] for weight in row]
    return kept | {"title": title, "low": min(weights), "high": max(weights)}
