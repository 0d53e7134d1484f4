"""A preset, then a recipe, then single settings, to one checked `Config`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from dr4sr.config.diversity import check_strength
from dr4sr.config.options import SHORTHANDS
from dr4sr.config.recipes import flatten, merge, parse, read_recipe
from dr4sr.config.schema import Config, Variant
from dr4sr.config.typed import convert
from dr4sr.errors import UserError, unknown

PRESETS = ("default", "paper", "quick")
# The end of the name of the control that a user's source gets.
CONTROL = "-control"
_FOLDER = Path(__file__).with_name("presets")
_MODELS = read_recipe(_FOLDER / "models.yaml")
_BASELINES = [name for name, own in _MODELS["models"].items() if "run" in own]
_KNOWN = list(flatten(asdict(Config())))


def load_config(
    preset: str | None = None,
    recipe: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> Config:
    """Later arguments win. `settings` has dotted keys, and `options` are `SHORTHANDS`."""
    return resolve(given_settings(preset, recipe, settings, **options))


def given_settings(
    preset: str | None = None,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    source: Mapping[str, Any] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """All that the user set, by dotted name."""
    given = merge(read_recipe(Path(config).expanduser()) if config else {}, settings or {})
    given = merge(given, source_settings(source))
    for name, value in options.items():
        if name not in SHORTHANDS:
            raise unknown("option", name, SHORTHANDS)
        if value is not None:
            given = merge(given, {SHORTHANDS[name]: import_path(value)})
    if options.get("strength") is not None:
        check_strength(options, changed(Config(), given).diversify)
    return flatten(given | ({"preset": preset} if preset else {}))


def source_settings(sources: Mapping[str, Any] | None) -> dict[str, str]:
    for name in sources or {}:
        if not re.fullmatch(r"[\w+-]+", name):
            raise UserError(f"A source's name has letters, digits and hyphens, unlike {name!r}.")
    named = {name.lower(): str(import_path(where)) for name, where in (sources or {}).items()}
    return {f"sources.{name}.from": where for name, where in named.items()}


def _with_own_sources(base: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Each source of the user's gets a variant and a control, which `run` compares."""
    found = (re.fullmatch(r"sources\.([^.]+)\.from", path) for path in flatten(merge({}, given)))
    for name in (match[1].lower() for match in found if match):
        if name in base["variants"]:
            raise UserError(f"There is a variant {name} already. Give your source another name.")
        own = {"description": f"The original, and your source {name}."}
        control = {
            "description": f"The original, and random subsequences of the sizes of {name}'s.",
            "control": True,
        }
        variants = {
            variant: facts | {"shares": {"original": 1, variant: 1}}
            for variant, facts in ((name, own), (name + CONTROL, control))
        }
        run = {"variants": [*base["run"]["variants"], *variants]}
        base = merge(base, {"variants": variants, "run": run})
    return base


def resolve(given: Mapping[str, Any], benchmark: str = "") -> Config:
    """The preset that `given` names, as it is for that benchmark, with `given` on top."""
    preset = str(given.get("preset", "default")).lower()
    if preset not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    base = merge(read_recipe(_FOLDER / "variants.yaml"), _MODELS)
    # Spelled out, so that changing one of its keys keeps the others.
    base = merge(base, {"teacher": asdict(Config().teacher)})
    base = merge(base, _read_preset(preset))
    base = merge(base, base.pop("benchmarks", {}).get(benchmark, {}))
    base = _with_own_sources(base, given)
    paths = {path.replace("-", "_") for path in given}
    paths |= {path.replace("batch_size", "batch_events") for path in paths}
    # A model's own settings yield to the user's.
    base["models"] = {
        name: merge({}, {path: value for path, value in flatten(own).items() if path not in paths})
        for name, own in base["models"].items()
    }
    config = _build(base, {**given, "preset": preset})
    if config.model.similarity not in (None, "dot") and "loss.name" not in paths:
        config = changed(config, {"loss.name": "hinge"})
    for name in (*config.run.variants, config.run.reference):
        for_variant(config, name)
    return config


def changed(config: Config, settings: Mapping[str, Any]) -> Config:
    return _build(asdict(config), settings) if settings else config


def for_model(config: Config) -> Config:
    """With the settings that differ for its model."""
    return changed(config, config.models.get(config.model.name.lower(), {}))


def is_baseline(config: Config) -> bool:
    """Whether its model's own settings keep it to the original data."""
    return config.model.name.lower() in _BASELINES


def for_variant(config: Config, name: str) -> tuple[Config, Variant]:
    """A variant, and the settings that hold for it."""
    variant = config.variants.get(name.lower())
    if variant is None:
        raise unknown("variant", name, config.variants)
    return changed(for_model(config), variant.settings), variant


def with_settings(config: Config, name: str, settings: Mapping[str, Any]) -> Config:
    """With more settings for one variant, which win over those of the model and the preset."""
    return changed(config, {f"variants.{name}.settings": dict(settings)}) if settings else config


def import_path(value: Any) -> Any:
    """A class as `module:Class`, and anything else as it is."""
    if not isinstance(value, type):
        return value
    if "." in value.__qualname__:
        raise UserError(f"Define {value.__name__} at the top level of a file or a notebook.")
    return f"{value.__module__}:{value.__name__}"


def parse_sources(assignments: Iterable[str]) -> dict[str, str]:
    parts = [assignment.partition("=") for assignment in assignments]
    for name, _, where in parts:
        if not name or not where:
            raise UserError(f"--source takes NAME=FILE.py:CLASS or NAME=LOG, not {name!r}.")
    return {name.strip(): where.strip() for name, _, where in parts}


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """The settings in some `section.key=value` texts."""
    settings = {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals or not key:
            raise UserError(f"--set takes section.key=value, not {assignment!r}.")
        settings[key] = parse(value, f"--set {key}") if value.startswith(("[", "{")) else value
    return settings


def _read_preset(name: str) -> dict[str, Any]:
    recipe = read_recipe(_FOLDER / f"{name}.yaml")
    return merge(_read_preset(recipe["preset"]), recipe) if "preset" in recipe else recipe


def _build(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Config:
    for path in flatten(merge({}, changes)):
        spelling = path.replace("-", "_")
        _check_known(spelling, path)
        # Or the preset's `batch_events` would silently win over the user's `batch_size`.
        rival = spelling.removesuffix("batch_size") + "batch_events"
        if rival in _KNOWN:
            base = merge(base, {rival: None})
    return convert(merge(base, changes), Config)


def _check_known(spelling: str, path: str) -> None:
    """Refuse a path with the nearest of all settings, which may lie in another section."""
    dotted, parts = f"{spelling}.", spelling.split(".")
    if not any(dotted.startswith(f"{known}.") or known.startswith(dotted) for known in _KNOWN):
        namesakes = [known for known in _KNOWN if known.split(".")[-1] == parts[-1]]
        namesakes = [SHORTHANDS[spelling]] if spelling in SHORTHANDS else namesakes
        section = [known for known in _KNOWN if known.split(".")[0] == parts[0]]
        raise unknown("setting", path, namesakes or section or _KNOWN)
