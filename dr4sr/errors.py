"""The one error that the command line shows without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Something that the user can put right. The message names the cause and the remedy."""


def unknown(kind: str, name: str, valid: Iterable[str]) -> UserError:
    """An error for a name that does not exist, which offers the nearest one that does."""
    names = sorted(valid)
    nearest = get_close_matches(name.lower(), names, n=1, cutoff=0.0)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    choices = f" Choose from: {', '.join(names)}." if 1 < len(names) <= 16 else ""
    return UserError(f"Unknown {kind} {name!r}.{hint}{choices}")
