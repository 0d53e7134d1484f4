"""A preset, then a recipe, then single settings, to one checked `Config`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from dr4sr.config.diversity import check_dial
from dr4sr.config.own_models import name_of
from dr4sr.config.recipes import merge, parse, read_recipe
from dr4sr.config.schema import Config, Variant
from dr4sr.config.typed import convert
from dr4sr.errors import UserError, unknown

PRESETS = ("default", "paper", "quick")
_FOLDER = Path(__file__).with_name("presets")

# The options that stand for one setting each, on the command line and in Python.
SHORTHANDS = {
    "model": "model.name",
    "loss": "loss.name",
    "similarity": "model.similarity",
    "negatives": "loss.negatives",
    "alpha": "mining.alpha",
    "beta": "mining.beta",
    "gamma": "decoding.gamma",
    "seed": "seed",
    "seeds": "seeds",
    "device": "device",
    "jobs": "jobs",
    "variants": "run.variants",
    "blend": "run.blend",
    "diversify": "diversify.methods",
    "strength": "rerank.strength",
    "window": "rerank.window",
    "max_accuracy_loss": "diversify.max_accuracy_loss",
    "user": "data.user",
    "item": "data.item",
    "time": "data.time",
    "event": "data.event",
}


def load_config(
    preset: str | None = None,
    recipe: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> Config:
    """Later arguments win. `settings` has dotted keys, and `options` are `SHORTHANDS`."""
    layers = [read_recipe(Path(recipe).expanduser()) if recipe else {}, settings or {}]
    for name, value in options.items():
        if name not in SHORTHANDS:
            raise unknown("option", name, SHORTHANDS)
        if value is not None:
            layers.append({SHORTHANDS[name]: name_of(value) if name == "model" else value})
    named = [layer["preset"] for layer in layers if "preset" in layer]
    preset = str(preset or (named or ["default"])[-1]).lower()
    if preset not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    base = merge(read_recipe(_FOLDER / "variants.yaml"), _read_preset(preset))
    base = merge(base, _models_settings(layers))
    config = _build(base, [*layers, {"preset": preset}])
    if config.model.similarity not in (None, "dot") and "loss.name" not in _given(layers):
        config = changed(config, {"loss.name": "hinge"})
    for name in (*config.run.variants, config.run.reference):
        for_variant(config, name)
    check_dial(options, config.diversify)
    return config


def changed(config: Config, settings: Mapping[str, Any]) -> Config:
    return _build(asdict(config), [settings])


def for_model(config: Config) -> Config:
    """With the settings that differ for its model."""
    return changed(config, config.models.get(config.model.name.lower(), {}))


def for_variant(config: Config, name: str) -> tuple[Config, Variant]:
    """A variant, and the settings that hold for it."""
    variant = config.variants.get(name.lower())
    if variant is None:
        raise unknown("variant", name, config.variants)
    return changed(for_model(config), variant.settings), variant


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


def _given(layers: list[Mapping[str, Any]]) -> set[str]:
    return {path.replace("-", "_") for layer in layers for path in _paths(merge({}, layer))}


def _models_settings(layers: list[Mapping[str, Any]]) -> dict[str, Any]:
    """Each model's own settings, apart from those that the user gives."""
    given = _given(layers)
    given |= {path.replace("batch_size", "batch_events") for path in given}
    models = parse((_FOLDER / "models.yaml").read_bytes(), "models.yaml")["models"]
    return {
        f"models.{name}": {path: value for path, value in own.items() if path not in given}
        for name, own in models.items()
    }


def _build(base: Mapping[str, Any], layers: list[Mapping[str, Any]]) -> Config:
    known = list(_paths(asdict(Config())))
    for layer in layers:
        for path in _paths(merge({}, layer)):
            spelling = path.replace("-", "_")
            _check_known(spelling, path, known)
            # Or the preset's `batch_events` would silently win over the user's `batch_size`.
            rival = spelling.removesuffix("batch_size") + "batch_events"
            if rival in known:
                base = merge(base, {rival: None})
        base = merge(base, layer)
    config: Config = convert(base, Config, "")
    return config


def _check_known(spelling: str, path: str, known: list[str]) -> None:
    """Refuse a path with the nearest of all settings, which may lie in another section."""
    dotted = f"{spelling}."
    if not any(dotted.startswith(f"{one}.") or one.startswith(dotted) for one in known):
        namesakes = [one for one in known if one.split(".")[-1] == spelling.split(".")[-1]]
        namesakes = [SHORTHANDS[spelling]] if spelling in SHORTHANDS else namesakes
        section = [one for one in known if one.split(".")[0] == spelling.split(".")[0]]
        raise unknown("setting", path, namesakes or section or known)


def _paths(settings: Mapping[str, Any]) -> Iterator[str]:
    for key, value in settings.items():
        if isinstance(value, Mapping) and value:
            yield from (f"{key}.{path}" for path in _paths(value))
        else:
            yield key
