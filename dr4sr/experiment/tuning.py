"""`tune`: the same search for each variant, on a copy of the data that has no test targets."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from dr4sr.artifacts.files import write_bytes
from dr4sr.config.load import changed, with_settings
from dr4sr.config.recipes import merge, read_recipe
from dr4sr.config.schema import Config
from dr4sr.config.space import DEFAULT_SPACE, Range, parse_space
from dr4sr.data.fingerprints import digest
from dr4sr.errors import UserError
from dr4sr.experiment.plan import Planner
from dr4sr.experiment.search import best_score, dropouts
from dr4sr.experiment.session import Session
from dr4sr.progress import say
from dr4sr.stages.stage import Stage

if TYPE_CHECKING:
    import optuna

Space = Mapping[str, Range | list[Any]]


def read_space(given: str | Path | Mapping[str, Any] | None, config: Config) -> Space:
    if given is not None:
        return parse_space(
            given if isinstance(given, Mapping) else read_recipe(Path(given).expanduser())
        )
    searched = replace(config, run=replace(config.run, dropouts=(0.5,)))
    has_dropout = bool(dropouts(searched, "original"))
    return {
        path: own for path, own in DEFAULT_SPACE.items() if has_dropout or "dropout" not in path
    }


def search(session: Session, names: list[str], space: Space, trials: int) -> dict[str, Any]:
    """Each variant's trials, and its best settings. The first trial has the settings as they are.

    The sampler is seeded and finished trials are kept, so giving the command again resumes it.
    """
    try:
        import optuna
    except ModuleNotFoundError:
        raise UserError("tune needs an extra: pip install 'dr4sr[tune]'.") from None
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    config, dataset = session.config, session.space.dataset
    blind = replace(dataset, test=dataset.test.take(slice(0)))
    planner = Planner(replace(session.space, dataset=blind), session.callbacks)
    for name in names:  # A mistake in the space is refused before anything is trained.
        for path, values in space.items():
            for value in values if isinstance(values, list) else values.ends:
                planner.variant(with_settings(config, name, {path: value}), name)

    def study() -> optuna.Study:
        sampler = optuna.samplers.TPESampler(seed=config.seed, n_startup_trials=5)
        return optuna.create_study(direction="maximize", sampler=sampler)

    def trial(name: str, point: Mapping[str, Any], number: int) -> Stage:
        stage = planner.variant(with_settings(config, name, point), name, best.get(name))
        return replace(stage, title=f"{stage.title}, trial {number + 1}")

    studies, best = {name: study() for name in names}, dict[str, Stage]()
    found: dict[str, Any] = {name: {"trials": []} for name in names}
    for number in range(trials):
        asked = {name: studies[name].ask() for name in names if number}
        points = {name: _suggest(asked[name], space) if number else {} for name in names}
        with suppress(UserError):  # Side by side. One that fails is told apart below.
            session.build(*(trial(name, point, number) for name, point in points.items()))
        for name, point in points.items():
            try:
                session.build(stage := trial(name, point, number))
            except UserError as error:
                if not number or isinstance(error.__context__, OSError):
                    raise
                say(f"Trial {number + 1} of {name} failed, and counts as the worst. {error}")
                studies[name].tell(asked[name], 0)
                found[name]["trials"].append({"settings": point, "validation": None})
                continue
            score = best_score(stage)
            if number:
                studies[name].tell(asked[name], score)
            found[name]["trials"].append({"settings": point, "validation": score})
            if name not in best or score > found[name]["validation"]:
                best[name] = stage
                found[name] |= found[name]["trials"][-1]
    for name in names:
        listed = ", ".join(f"{path}={value}" for path, value in found[name]["settings"].items())
        say(f"Best for {name}: {listed or 'the settings as they were'}.")
    return found


def adopt(session: Session, found: Mapping[str, Any]) -> Path:
    """Go on with the best settings, and write them as a recipe under a name of its own."""
    best = {
        f"variants.{n}.settings": own["settings"] for n, own in found.items() if own["settings"]
    }
    best["run.dropouts"] = []
    session.config = changed(session.config, best)
    given = {k: v for k, v in session.given.items() if k not in ("jobs", "device")}
    text = yaml.safe_dump(
        json.loads(json.dumps(merge(merge({}, given), best), default=str)), allow_unicode=True
    )
    path = session.folder.path / f"tuned-{digest(text)[:8]}.yaml"
    write_bytes(path, text.encode())
    return path


def _suggest(trial: optuna.Trial, space: Space) -> dict[str, Any]:
    point: dict[str, Any] = {}
    for path, own in space.items():
        if isinstance(own, list):
            point[path] = own[trial.suggest_categorical(path, list(range(len(own))))]
        elif own.whole:
            point[path] = trial.suggest_int(path, int(own.low), int(own.high), log=own.log)
        else:
            point[path] = float(f"{trial.suggest_float(path, own.low, own.high, log=own.log):.3g}")
    return point
