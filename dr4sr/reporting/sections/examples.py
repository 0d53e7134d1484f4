"""A few sources, each with what the regenerator or the teacher wrote from it."""

from typing import Any

from dr4sr.data.provenance import example_sources, read_sequences
from dr4sr.regenerator.pairing import regenerator_sources
from dr4sr.reporting.study import Study


def examples(study: Study) -> dict[str, Any] | None:
    models = (study.first(name) for name in (study.evidence.subject, *study.variants))
    model = next((m for m in models if m.stage.inputs.get("generated") in study.stages), None)
    if model is None:
        return None
    dataset, count, stage = (
        study.dataset,
        model.config.regenerator.memories,
        model.stage.input("generated"),
    )
    sources, users = regenerator_sources(dataset.train, model.config.pairing)
    outputs = read_sequences(stage.path / "outputs.parquet")
    shown = [
        {
            "user": dataset.users.ids[users[source]],
            "source": sources[source].tolist(),
            "outputs": [outputs[source * count + memory].tolist() for memory in range(count)],
        }
        for source in example_sources(sources)
    ]
    return {"shown": shown, "summary": stage.summary, "memories": count}


def taught(study: Study) -> list[dict[str, Any]]:
    """Histories with the teacher's targets, and sources with the sequences that it wrote."""
    inputs = (study.first(name).stage.inputs for name in study.variants)
    keys = {
        roles[role]: None for roles in inputs for role in ("labels", "written") if role in roles
    }
    stages = (study.stages[key] for key in keys if key in study.stages)
    return [example for stage in stages for example in stage.summary.get("examples", [])]
