"""A made-up shop log.

Each shopper likes one or two departments and one price range. A purchase follows on from the
last one along a planted chain, or is another product of a liked department, or is noise drawn by
popularity. Nobody buys the same item twice.
"""

import random
from itertools import accumulate

import pandas as pd

from dr4sr.data.catalogue import ItemFacts

# Each department's products form a chain: after one, the next is the likely purchase.
_DEPARTMENTS = {
    "baking": "mixer bowl whisk scales tin rack spatula apron",
    "camping": "tent sleeping-bag mat stove lantern flask hammock compass",
    "coffee": "grinder beans kettle dripper filters mug frother carafe",
    "cycling": "bike helmet lock pump lights pannier bell mudguards",
    "garden": "spade seeds compost planter hose shears trellis rake",
    "music": "guitar tuner strings capo amplifier cable pedal songbook",
    "office": "desk chair monitor keyboard mouse lamp webcam shelf",
    "painting": "easel canvas paints brushes palette varnish frame sketchbook",
    "photography": "camera lens memory-card tripod flash strap battery album",
    "running": "shoes socks shorts watch bottle jacket headband foam-roller",
}
_RANGES = ("budget", "classic", "compact", "deluxe", "pro")
_USERS = 2500
_SHORTEST, _MEAN_EXTRA, _LONGEST = 4, 6.5, 40
_FOLLOW, _BROWSE = 0.45, 0.30  # The rest is noise.
_SKIP_A_LINK = 0.25
_STAY_IN_RANGE = 0.7
_START = 1_704_067_200  # 2024-01-01
_DAY = 86_400

_CHAINS = [products.split() for products in _DEPARTMENTS.values()]
_ITEMS = [
    (department, f"{price_range}-{product}")
    for department, chain in zip(_DEPARTMENTS, _CHAINS, strict=True)
    for product in chain
    for price_range in _RANGES
]


def demo_frame(seed: int = 0) -> pd.DataFrame:
    """The log in time order, with the columns `user_id`, `item_id` and `timestamp`."""
    rng = random.Random(seed)
    by_popularity = rng.sample([item for _, item in _ITEMS], len(_ITEMS))
    weights = list(accumulate(1 / (rank + 10) for rank in range(len(_ITEMS))))
    rows = []
    for user in range(1, _USERS + 1):
        time = _START + rng.randrange(270 * _DAY)
        for item in _purchases(rng, by_popularity, weights):
            rows.append((f"shopper-{user:04}", item, time))
            time += 1 + int(rng.expovariate(1 / (5 * _DAY)))
    frame = pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp"])
    return frame.sort_values("timestamp", kind="stable", ignore_index=True)


def demo_facts() -> ItemFacts:
    return ItemFacts(
        names={item: item.replace("-", " ").capitalize() for _, item in _ITEMS},
        categories={item: [department] for department, item in _ITEMS},
    )


def _purchases(rng: random.Random, by_popularity: list[str], weights: list[float]) -> list[str]:
    liked = rng.sample(_CHAINS, rng.choice((1, 2)))
    usual_range = rng.choice(_RANGES)
    length = min(_SHORTEST + int(rng.expovariate(1 / _MEAN_EXTRA)), _LONGEST)
    chain, link = liked[0], -1
    bought: dict[str, None] = {}
    while len(bought) < length:
        draw = rng.random()
        if draw >= _FOLLOW + _BROWSE:
            bought[rng.choices(by_popularity, cum_weights=weights)[0]] = None
            continue
        link += 2 if rng.random() < _SKIP_A_LINK else 1
        if draw >= _FOLLOW or link >= len(chain):
            chain = rng.choice(liked)
            link = rng.randrange(len(chain))
        price_range = usual_range if rng.random() < _STAY_IN_RANGE else rng.choice(_RANGES)
        bought[f"{price_range}-{chain[link]}"] = None
    return list(bought)
