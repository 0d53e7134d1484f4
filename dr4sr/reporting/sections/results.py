"""The verdict, the tables and intervals behind it, and what to do next."""

from typing import Any

from dr4sr.evaluation.metrics import label
from dr4sr.experiment.summary import sentences
from dr4sr.reporting.axis import Axis
from dr4sr.reporting.study import Study
from dr4sr.tables.plan import TABLES

_BASELINES = {
    "popularity": "The most popular items, lately if the log is split in time.",
    "recent": "The user's own items, the latest first, and then the popular ones.",
    "rules": "The items that most often followed the user's last few.",
    "teacher": "A small network that ranks candidates by counts of item pairs. It labels taught.",
}


def verdict(study: Study) -> dict[str, Any]:
    evidence = study.evidence
    gain = evidence.comparisons[evidence.reference].get(evidence.subject)
    return {"gain": gain, "rivals": list(evidence.unbeaten), "sentences": sentences(evidence)}


def variants(study: Study) -> dict[str, Any]:
    evidence, trained = study.evidence, study.variants
    questions = [
        (
            asked,
            evidence.difference(trained[asked.variant], trained[asked.against], len(trained) - 1),
        )
        for asked in TABLES["controls"].questions
        if {asked.variant, asked.against} <= trained.keys()
        and not evidence.unconverged(asked.variant, asked.against)
    ]
    charts = {
        against: (gains, Axis(gain[end] for gain in gains.values() for end in ("low", "high")))
        for against, gains in evidence.comparisons.items()
        if gains
    }
    rows = [
        {"name": name, "seeds": len(seeds), **_described(study, name), **evidence.metrics(seeds)}
        for name, seeds in {**trained, **study.blends, **evidence.baselines}.items()
    ]
    labels = {metric: label(metric) for metric in study.config.evaluation.reported}
    return {"metrics": labels, "rows": rows, "charts": charts, "questions": questions}


def _reads_content(study: Study) -> bool:
    return bool(study.evidence.teacher and study.evidence.teacher.summary["content"])


def _described(study: Study, name: str) -> dict[str, Any]:
    if name in study.blends:
        return {"tags": ["blend"], "sentence": "Blended scores, so no gain from data."}
    if name not in study.variants:
        tags = [
            "baseline",
            *["with content"] * (name in study.evidence.learned and _reads_content(study)),
        ]
        return {"tags": tags, "sentence": _BASELINES.get(name, "")}
    variant = study.first(name).config.variants[name]
    recipe = " + ".join(f"{source} ×{share:g}" for source, share in variant.used_shares.items())
    if variant.personalizer != "off":
        recipe += f", {variant.personalizer} weights"
    marks = {
        "served": name == study.variant and len(study.variants) > 1,
        "control": variant.control,
        "with content": bool({"labels", "written"} & study.first(name).stage.inputs.keys())
        and _reads_content(study),
    }
    sentence = f"{variant.description} ({recipe})" if variant.description else recipe
    return {"tags": [tag for tag, holds in marks.items() if holds], "sentence": sentence}


def next_step(study: Study) -> dict[str, str]:
    """The folder is called RUN and the log DATA, since a report may be passed on."""
    evidence = study.evidence
    gain = evidence.comparisons[evidence.reference].get(evidence.subject, {})
    beaten_by = [name for name, gap in evidence.unbeaten.items() if gap.mean < 0]
    if not gain and not evidence.baselines:
        return {"why": "Compare it with other data.", "command": "dr4sr run DATA --out RUN"}
    if gain.get("verdict") == "not converged":
        rounds = 3 * study.config.training.max_rounds
        command = f"dr4sr run DATA --out RUN --set training.max_rounds={rounds}"
        return {"why": "Train for longer, with your other options as before.", "command": command}
    if beaten_by:
        why = f"On this log, {beaten_by[0]} scores higher than the model. You can serve it."
        return {"why": why, "command": f"dr4sr promote RUN {beaten_by[0]}"}
    if study.variant != "original":
        why = f"Take {study.variant} to your own training loop, or start `dr4sr serve RUN`."
        return {"why": why, "command": "dr4sr export RUN --format parquet --to exported"}
    return {"why": "Serve the model of the original data.", "command": "dr4sr serve RUN"}
