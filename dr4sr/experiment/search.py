"""The small search on validation that the original and each candidate get alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from dr4sr.config.load import for_variant, with_settings
from dr4sr.config.schema import Config
from dr4sr.experiment.plan import Planner
from dr4sr.models.registry import completed
from dr4sr.progress import say
from dr4sr.stages.stage import Stage


def dropouts(config: Config, name: str) -> list[float]:
    """Highest first, with the model's default. Empty if it has none, or the user has set one."""
    model = for_variant(config, name)[0].model
    default = completed(model).args.get("dropout")
    if not config.run.dropouts or "dropout" in model.args or not isinstance(default, float):
        return []
    return sorted({default, *config.run.dropouts}, reverse=True)


def best_score(stage: Stage) -> float:
    """On validation."""
    summary = stage.output().summary
    if "rounds" not in summary:
        return summary["validation"][stage.depends["metric"]]
    return summary["rounds"][summary["best_round"]]["score"]


@dataclass
class _Climb:
    """Goes down from the start while validation rises, or up if the first step down is no gain."""

    best: float
    lower: list[float]
    higher: list[float]

    @classmethod
    def of(cls, values: Sequence[float], start: float) -> _Climb:
        first = min(values, key=lambda value: abs(value - start))
        place = values.index(first)
        return cls(first, list(values[place + 1 :]), list(reversed(values[:place])))

    @property
    def left(self) -> list[float]:
        return self.lower or self.higher

    def tell(self, gained: bool) -> None:
        if not gained:
            self.left.clear()
            return
        self.higher = [] if self.lower else self.higher
        self.best = self.left.pop(0)


def search_dropout(
    planner: Planner, config: Config, names: Sequence[str], build: Callable[..., object]
) -> tuple[Config, dict[str, Stage]]:
    """The settings with each variant's best dropout on validation, and each one's best stage."""
    climbs = {
        name: _Climb.of(values, config.variants[name].first_dropout)
        for name in names
        if (values := dropouts(config, name))
    }

    def tried(name: str, dropout: float, base: Config = config) -> Config:
        return with_settings(base, name, {"model.args.dropout": dropout})

    def trial(name: str, climb: _Climb) -> Stage:
        # Less dropout learns faster, so such a trial is pruned if it falls behind.
        dropout, rival = climb.left[0], best[name] if climb.lower else None
        stage = planner.variant(tried(name, dropout), name, rival)
        return replace(stage, title=f"{stage.title}, dropout {dropout:g}")

    best = {
        n: planner.variant(tried(n, climbs[n].best) if n in climbs else config, n) for n in names
    }
    build(*best.values())
    while trials := {name: trial(name, climb) for name, climb in climbs.items() if climb.left}:
        build(*trials.values())
        for name, stage in trials.items():
            climbs[name].tell(gained := best_score(stage) > best_score(best[name]))
            best[name] = replace(stage, title=best[name].title) if gained else best[name]
    for name, climb in climbs.items():
        config = tried(name, climb.best, config)
    if climbs:
        listed = ", ".join(f"{climb.best:g} for {name}" for name, climb in climbs.items())
        say(f"Dropout chosen on validation: {listed}.")
    return config, best
