"""The usual names of columns, in any spelling."""

import re
from itertools import product

from dr4sr.data.log import fold


def _joined(stems: str, endings: str) -> set[str]:
    return {stem + ending for stem, ending in product(stems.split(), endings.split())}


_ID = "id idx no nr number key code"
_USERS = "user customer cust visitor reviewer client member shopper buyer account"
_ITEMS = (
    "item product movie article business book song track artist video game app anime recipe "
    "news venue poi content stock sku"
)
_ACTS = (
    "event order purchase click invoice transaction review rating interaction action visit log "
    "created creation"
)

# For each role, groups of names from the most to the least telling. The first group with a
# match decides, and two matches in it are ambiguous.
USUAL: dict[str, list[set[str]]] = {
    "user": [
        _joined(f"{_USERS} session", _ID) | {"uid", "user", "session", "usersession"},
        {*_USERS.split(), "username"},
    ],
    "item": [
        {"parentasin"},
        _joined(_ITEMS, _ID) | {"iid", "item", "asin", "sku", "isbn"},
        set(_ITEMS.split()),
    ],
    "time": [
        _joined("unix event", "timestamp ts")
        | _joined("timestamp time ts", "ms utc")
        | {"timestamp", "ts", "unixtime", "unixreviewtime", "epoch"},
        _joined(_ACTS, "time date datetime timestamp at")
        | {"time", "date", "datetime", "timeframe", "tdat", "occurredat", "purchasedat"},
        {"position", "step"},
    ],
    "event": [
        _joined("event action behavior behaviour interaction", "type name")
        | {"event", "action", "behavior", "behaviour"}
    ],
    "name": [_joined(_ITEMS, "name title") | {"name", "title"}, {"description"}],
    "category": [
        _joined("item product", "category categories")
        | {"category", "categories", "genre", "genres", "class", "categoryname"},
        {"categoryid", "categorycode", "maincategory", "department", "tags"},
    ],
}
USUAL["catalogue_item"] = [*USUAL["item"], {"id"}]

# Columns of numbers that are known not to order a log.
NOT_TIMES = _joined("category brand shop store", _ID) | {
    *("rating", "ratings", "overall", "stars", "score", "weight", "label"),
    *("price", "amount", "quantity", "qty", "count", "age"),
}


def key(name: str) -> str:
    """`User ID`, `userId` and RecBole's `user_id:token` all give `userid`."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", fold(name))


def candidates(role: str, names: list[str]) -> list[int]:
    keys = [key(name) for name in names]
    for group in USUAL[role]:
        if found := [index for index, one in enumerate(keys) if one in group]:
            return found
    return []
