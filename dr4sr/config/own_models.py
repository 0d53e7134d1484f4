"""Model names that stand for a user's code, and how a stored run's are kept from being run."""

from collections.abc import Mapping
from typing import Any

from dr4sr.config.recipes import merge
from dr4sr.errors import UserError

# A name in angle brackets is shown, and never imported.
WITHHELD = "<"


def name_of(model: str | type) -> str:
    """A class goes by its import path."""
    if not isinstance(model, type):
        return model
    if "." in model.__qualname__:
        raise UserError(f"Define {model.__name__} at the top level of a file or a notebook.")
    return f"{model.__module__}:{model.__name__}"


def withhold_code(settings: Mapping[str, Any], given: str | None) -> dict[str, Any]:
    """Stored settings in which each name of code, at any depth, is `given` or withheld."""
    safe = {
        key: withhold_code(value, given) if isinstance(value, Mapping) else value
        for key, value in merge({}, settings).items()
    }
    model = safe.get("model")
    if isinstance(model, dict) and ":" in str(model.get("name")):
        model["name"] = given or f"<{str(model['name']).strip('<>')}>"
    return safe


def withheld_error(name: str) -> UserError:
    return UserError(
        f"This run was trained with the model {name.strip('<>')}, and opening a run never imports "
        "code by itself. If you trust that code, name it again: --model FILE.py:CLASS, or "
        "model=... in Python."
    )
