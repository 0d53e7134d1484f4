"""A stored run's settings, which another release may have written."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any, get_args, get_origin, get_type_hints

from dr4sr.config.own_models import withhold_code
from dr4sr.config.recipes import merge
from dr4sr.config.schema import Config, Variant
from dr4sr.config.typed import convert


def stored_config(stored: Mapping[str, Any], model: str | None) -> Config:
    """A setting that the run lacks has its default, and one that this release lacks is ignored.

    Only `model` can be imported, in place of any code that the run names.
    """
    settings = withhold_code(stored, model)
    if model is not None and settings == withhold_code(stored, None):
        # The run names no code, as when an entry point that it used is no longer installed.
        settings = merge(settings, {"model.name": model})
    config: Config = convert(_known(settings, Config), Config, "")
    return config


def _known(value: Any, hint: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    if get_origin(hint) is dict:
        return {key: _known(one, get_args(hint)[1]) for key, one in value.items()}
    if not is_dataclass(hint):
        return value
    hints = get_type_hints(hint) | ({"settings": Config} if hint is Variant else {})
    spellings = {key: key.replace("-", "_") for key in value}
    return {
        key: _known(value[key], hints[name]) for key, name in spellings.items() if name in hints
    }
