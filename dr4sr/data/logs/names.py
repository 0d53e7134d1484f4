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
        _joined(_ITEMS, _ID) | {"iid", "aid", "item", "asin", "sku", "isbn"},
        set(_ITEMS.split()),
        _joined("target next", "item itemid"),
    ],
    "time": [
        _joined("unix event", "timestamp ts")
        | _joined("timestamp time ts", "ms utc")
        | {"timestamp", "timestamps", "ts", "unixtime", "unixreviewtime", "epoch"},
        _joined(_ACTS, "time date datetime timestamp at")
        | _joined("occurred purchased ordered viewed clicked watched played rated visited", "at")
        | {"time", "times", "date", "dates", "datetime", "timeframe", "tdat"},
        {"position", "step"},
    ],
    "event": [
        _joined("event events action behavior behaviour interaction", "type name")
        | {"event", "action", "behavior", "behaviour"}
    ],
    "history": [
        _joined("item itemid items product click user", "list seq sequence history")
        | _joined("hist history", "item items itemid itemids")
        | _joined("prev previous past", "items itemids")
        | {"history", "hist", "prefix", "sequence", "seq"}
    ],
    "name": [_joined(_ITEMS, "name title") | {"name", "title"}, {"description"}],
    "category": [
        _joined("item product", "category categories")
        | {"category", "categories", "genre", "genres", "class", "categoryname"},
        {"categoryid", "categorycode", "maincategory", "department", "tags"},
    ],
}
USUAL["catalogue_item"] = [*USUAL["item"], {"id"}]
# These may also name a label or a count, so they need a list of items to bear them out.
USUAL["doubtful_item"] = [{"target"}, _joined(_ITEMS, "s ids") | {"basket"}]
USUAL["item"] = [*USUAL["item"], *USUAL["doubtful_item"]]

# Times that tell of something other than the interaction.
OTHER_MOMENTS = re.compile(
    "updat|modif|edit|ship|deliver|releas|publish|regist|sign|join|birth|load|export|ingest|insert"
    "|expir|return|refund|cancel|first|last|creat|crawl|scrap|sync|process|user|item|product"
)
LIST_NAME = re.compile("((?<!play)list|seq|sequence|history|ids)$|^(hist|seq)")
# Where one of these is 0, the item was only shown.
CLICK_FLAGS = _joined("is has was", "click clicked viewed watched played") | {
    *("click", "clicks", "clicked", "clk", "clickflag", "viewed", "watched", "played", "label"),
}
QUANTITIES = {"quantity", "qty", "units"} | _joined("order item product sales", "quantity qty")
# Columns of numbers that are known not to order a log.
NOT_TIMES = _joined("category brand shop store", _ID) | {
    *("rating", "ratings", "overall", "stars", "score", "weight"),
    *CLICK_FLAGS,
    *QUANTITIES,
    *("price", "amount", "count", "age"),
}
# As in `events.ts` and `sequence_item_ids`.
_CONTAINER = re.compile(r"(?i)^(events|interactions|actions|items|history|data)\.|^sequence_")


def key(name: str) -> str:
    """`User ID`, `userId` and RecBole's `user_id:token` all give `userid`."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", fold(name))


def candidates(role: str, names: list[str]) -> list[int]:
    keys = [{key(name), key(_CONTAINER.sub("", name))} for name in names]
    for group in USUAL[role]:
        if found := [index for index, spellings in enumerate(keys) if spellings & group]:
            return found
    return []


def is_usual(role: str, name: str) -> bool:
    return bool(candidates(role, [name]))
