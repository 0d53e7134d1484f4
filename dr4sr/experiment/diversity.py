"""The diversity of a variant's lists, plain and re-ranked, as a row of the results."""

from collections.abc import Mapping
from typing import Any

from dr4sr.artifacts.files import as_json
from dr4sr.config.diversity import PLAIN
from dr4sr.experiment.comparison import mean_metrics
from dr4sr.recommender.reranking import Rerankers
from dr4sr.stages.diversify import plan_diversify
from dr4sr.stages.stage import Stage


class DiversityRow:
    """Its `stages` are planned at once, and its `result` is read when they are built."""

    def __init__(self, models: Mapping[int, Stage], rerankers: Rerankers, code: str | None) -> None:
        self.rerankers, self.seeds = rerankers, sorted(models)
        self._by_method = {
            method: {
                seed: plan_diversify(models[seed], rerankers, method, code) for seed in self.seeds
            }
            for method in (PLAIN, *rerankers.methods)
        }
        self.stages = [stage for seeds in self._by_method.values() for stage in seeds.values()]

    def result(self) -> dict[str, Any]:
        """Metrics are means over seeds. Choices are the first seed's, which `recommend` uses."""
        rerankers, methods, first = self.rerankers, {}, {}
        for method, seeds in self._by_method.items():
            outputs = {seed: stage.output() for seed, stage in seeds.items()}
            first[method] = outputs[self.seeds[0]]
            strength = first[method].summary["settings"]["strength"]
            methods[method] = {"strength": strength, **mean_metrics(outputs)}
        del first[PLAIN]
        tuned = rerankers.diversify.budget is not None and first
        return ({"chosen": rerankers.most_diverse(first)} if tuned else {}) | {
            "methods": methods,
            "judged_by": list(rerankers.judged_by),
            "settings": as_json({"diversify": rerankers.diversify, "rerank": rerankers.rerank}),
            "stages": {
                str(seed): {method: seeds[seed].key for method, seeds in self._by_method.items()}
                for seed in self.seeds
            },
        }
