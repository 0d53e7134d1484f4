"""A request's body, checked against the stated limits."""

import json
from dataclasses import dataclass
from typing import Any

from dr4sr.data.sequences import Ints
from dr4sr.errors import UserError, unknown
from dr4sr.recommender.histories import as_id
from dr4sr.recommender.recommender import Recommender

LIMITS = {"body_bytes": 1 << 20, "history": 10_000, "k": 1000}
_FIELDS = ("history", "k", "allow", "deny", "user")


@dataclass(frozen=True)
class Question:
    """In indices, without the `unknown` ids."""

    history: Ints
    k: int
    allow: Ints | None
    deny: Ints
    user: int
    unknown: list[str]


def read_question(body: bytes, recommender: Recommender) -> Question:
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise UserError(f"The body is not valid JSON: {error}.") from None
    if not isinstance(fields, dict):
        raise UserError('The body must be an object, such as {"history": ["a", "b"], "k": 10}.')
    for name in fields:
        if name not in _FIELDS:
            raise unknown("field", name[:60], _FIELDS)
    history, allow, deny = (_list(fields, name) for name in ("history", "allow", "deny"))
    if history is None:
        raise UserError("history is missing. An empty list gets popular items.")
    if len(history) > LIMITS["history"]:
        raise UserError(
            f"history has {len(history):,} items, and the limit is {LIMITS['history']:,}. "
            "Send the latest ones."
        )
    k, user = fields.get("k"), fields.get("user")
    if k is not None and (type(k) is not int or not 1 <= k <= LIMITS["k"]):
        raise UserError(f"k must be a whole number from 1 to {LIMITS['k']:,}, not {k!r:.60}.")
    reader = recommender.reader()
    return Question(
        reader.known(history, "history"),
        k or 10,
        None if allow is None else reader.known(allow, "allow"),
        reader.known(deny or [], "deny"),
        -1 if user is None else int(recommender.dataset.users.encode([as_id(user)])[0]),
        reader.unknown,
    )


def _list(fields: dict[str, Any], name: str) -> list[Any] | None:
    value = fields.get(name)
    if value is not None and not isinstance(value, list):
        raise UserError(f"{name} must be a list of item ids, not {value!r:.60}.")
    return value
