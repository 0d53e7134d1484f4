"""The small search on validation that the original and each candidate get alike."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from dr4sr.config.load import changed, for_variant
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


def search_dropout(
    planner: Planner, config: Config, names: Sequence[str], build: Callable[..., object]
) -> tuple[Config, dict[str, Stage]]:
    """Lower each variant's dropout for as long as validation rises.

    Less dropout learns faster, so a trial that falls behind the best one so far is pruned. Returns
    the settings with each variant's choice, and each variant's best stage.
    """

    def tried(name: str, dropout: float, base: Config = config) -> Config:
        return changed(base, {f"variants.{name}.settings": {"model.args.dropout": dropout}})

    left = {name: dropouts(config, name) for name in names}
    chosen = {name: values.pop(0) for name, values in left.items() if values}
    best = {n: planner.variant(tried(n, chosen[n]) if n in chosen else config, n) for n in names}
    build(*best.values())
    while trials := {
        name: planner.variant(tried(name, values[0]), name, rival=best[name])
        for name, values in left.items()
        if values
    }:
        build(
            *(
                replace(stage, title=f"{stage.title}, dropout {left[n][0]:g}")
                for n, stage in trials.items()
            )
        )
        for name, stage in trials.items():
            if best_score(stage) > best_score(best[name]):
                best[name], chosen[name] = stage, left[name].pop(0)
            else:
                left[name] = []
    for name, dropout in chosen.items():
        config = tried(name, dropout, config)
    if chosen:
        listed = ", ".join(f"{dropout:g} for {name}" for name, dropout in chosen.items())
        say(f"Dropout chosen on validation: {listed}.")
    return config, best
