"""The paper's heat map of the personalizer's weights, for each target model in the folder."""

from typing import Any

from dr4sr.reporting.study import Study


def heat_maps(study: Study) -> list[dict[str, Any]]:
    model, maps, shown = study.model_name, [], set()
    for name in study.variants:
        stage = study.first_stage(name)
        if "personalizer" in stage.summary and stage.key not in shown:
            shown.add(stage.key)
            maps.append(_heat_map(f"{model} on {name}", stage.summary))
    for other, manifest in _other_models(study).items():
        title = f"{other}, from another command in this folder"
        maps.append(_heat_map(title, manifest["summary"]))
    return maps


def _other_models(study: Study) -> dict[str, dict[str, Any]]:
    """For each, the bi-level stage on the same split whose settings are most like this run's."""
    ours = [study.manifests[study.first_stage(name).key] for name in study.variants]
    own = max(ours, key=lambda one: "personalizer" in one["summary"])["stage"]["depends"]
    found: dict[str, list[dict[str, Any]]] = {}
    for manifest in study.manifests.values():
        depends = manifest["stage"]["depends"]
        if (
            "personalizer" in manifest["summary"]
            and depends["personalizer"][0] == "bilevel"
            and depends["split"] == own.get("split")
            and depends["model"]["name"] != own["model"]["name"]
        ):
            found.setdefault(depends["model"]["name"], []).append(manifest)

    def likeness(manifest: dict[str, Any]) -> int:
        return sum(own.get(key) == one for key, one in manifest["stage"]["depends"].items())

    return {name: max(manifests, key=likeness) for name, manifests in sorted(found.items())}


def _heat_map(title: str, summary: dict[str, Any]) -> dict[str, Any]:
    kept = summary["personalizer"]
    weights = [weight for row in kept["weights"] for weight in row]
    return kept | {"title": title, "low": min(weights), "high": max(weights)}
