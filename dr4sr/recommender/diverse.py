"""Which re-ranker a stored run's recommender uses, given the run's choice and the caller's."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dr4sr.config.diversity import RerankConfig, check_dial
from dr4sr.config.load import SHORTHANDS, changed
from dr4sr.config.schema import Config
from dr4sr.errors import UserError
from dr4sr.recommender.diversifier import Diversifier
from dr4sr.recommender.stored_run import StoredRun
from dr4sr.recommender.stored_settings import stored_config

if TYPE_CHECKING:
    from dr4sr.recommender.recommender import Recommender


def diverse_config(run: StoredRun, variant: str, options: Mapping[str, Any]) -> Config:
    """The run's settings with the caller's. Unasked, only a run that had a budget diversifies."""
    own = run.record.get("diversity", {}).get(variant, {}).get("settings", {})
    evaluated = stored_config(run.record["config"] | own, None)
    given = {SHORTHANDS[name]: value for name, value in options.items() if value is not None}
    settings = evaluated.diversify
    if not given and settings.budget is None:
        settings = replace(settings, methods=())
    config = changed(replace(run.config, diversify=settings, rerank=evaluated.rerank), given)
    check_dial(options, config.diversify)
    return config


def run_diversifier(
    plain: Recommender, run: StoredRun, seed: int | None, blended: bool
) -> Diversifier:
    if not blended:
        return Diversifier(plain, run.store, run.stage(plain.variant, seed))
    stages = run.blended(plain.variant)
    return Diversifier(plain, run.store, stages[min(stages) if seed is None else seed])


def chosen_settings(tuner: Diversifier, strength: float | None) -> tuple[str, RerankConfig]:
    """A method and its settings. A `strength` overrules the one that a budget would choose."""
    methods, settings = tuner.methods, tuner.rerank
    if tuner.config.budget is not None and (strength is None or len(methods) > 1):
        method, tuned = tuner.tuned()
        return method, tuned if strength is None else replace(tuned, strength=settings.strength)
    if len(methods) > 1:
        raise UserError(
            f"Give --diversify one of {', '.join(methods)}, or let --max-accuracy-loss choose."
        )
    return methods[0], settings
