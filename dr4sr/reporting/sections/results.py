"""The verdict, and the table and intervals behind it."""

from typing import Any

from dr4sr.evaluation.metrics import JUDGED_BY, METRICS
from dr4sr.experiment.comparison import ONE_SEED, difference, ranks_of
from dr4sr.reporting.axis import Axis
from dr4sr.reporting.study import CONTROLS, QUESTIONS, Study


def verdict(study: Study) -> dict[str, Any]:
    return {
        "scores": {name: splits["test"][JUDGED_BY] for name, splits in study.metrics.items()},
        "gains": [
            gains[study.subject] for gains in study.comparisons.values() if study.subject in gains
        ],
        "caveat": ONE_SEED if study.seeds == 1 else None,
    }


def variants(study: Study) -> dict[str, Any]:
    ranks = {name: ranks_of(seeds) for name, seeds in study.variants.items()}
    questions = [
        (question, difference(ranks[question.variant], ranks[question.against], len(ranks) - 1))
        for question in QUESTIONS
        if question.variant in ranks and question.against in ranks
    ]
    charts = {
        against: (gains, Axis(gain[end] for gain in gains.values() for end in ("low", "high")))
        for against, gains in study.comparisons.items()
    }
    rows = {name: _described(study, name) for name in study.metrics}
    return {"metrics": METRICS, "rows": rows, "charts": charts, "questions": questions}


def _described(study: Study, name: str) -> dict[str, Any]:
    if name in study.blends:
        return {"tags": ["blend"], "recipe": "blended scores, so no gain from data"}
    variant = study.first(name).config.variants[name]
    recipe = " + ".join(f"{source} ×{share:g}" for source, share in variant.used_shares.items())
    if variant.personalizer != "off":
        recipe += f", {variant.personalizer} weights"
    tags = {
        "served": name == study.variant and len(study.variants) > 1,
        "control": name in CONTROLS,
    }
    return {"tags": [tag for tag, holds in tags.items() if holds], "recipe": recipe}
