"""`dr4sr similar` as a function."""

from pathlib import Path
from typing import Any

from dr4sr.recommender.recommender import Recommender


def similar(run: str | Path, item: Any, k: int = 10, **options: Any) -> dict[str, Any]:
    """The `items`, `scores` and any `names` of an item's neighbours.

    `options` choose the model, as in `Recommender.load`.
    """
    recommender = Recommender.load(run, **options)
    table = recommender.similar(item, k).drop(columns="rank")
    lists = {f"{column}s": values for column, values in table.to_dict("list").items()}
    return lists | {"variant": recommender.variant}
