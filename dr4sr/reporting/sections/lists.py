"""A few test users, each with the lists that the models gave."""

from typing import Any

from dr4sr.reporting.study import Study

_SHOWN_HISTORY = 6


def example_lists(study: Study) -> dict[str, Any] | None:
    evidence, dataset = study.evidence, study.dataset.with_later_items()
    models = {**study.variants, **evidence.baselines}
    names = dict.fromkeys([evidence.reference, evidence.subject, *evidence.unbeaten])
    lists = {name: models[name][min(models[name])].summary.get("lists", {}) for name in names}
    shown = [
        {
            "user": dataset.users.ids[dataset.test.users[int(row)]],
            "history": dataset.test.histories[int(row)][-_SHOWN_HISTORY:].tolist(),
            "target": dataset.test.targets[int(row)],
            "lists": {name: rows[row] for name, rows in lists.items() if row in rows},
        }
        for row in lists[evidence.reference]
    ]
    return {"shown": shown} if shown else None
