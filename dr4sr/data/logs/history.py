"""A table in which each row has a history beside its target, as RecBole's sequential files do."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dr4sr.data.log import Part, Rows
from dr4sr.data.logs.ids import as_ids, refuse_rounded
from dr4sr.data.logs.lists import list_lengths
from dr4sr.data.logs.table import SAMPLE_ROWS
from dr4sr.data.sequences import Sequences
from dr4sr.errors import UserError


def prepend_histories(rows: Rows, lists: pa.ChunkedArray, name: str) -> Rows:
    """Put each user's first history before that user's targets, once the others agree with it."""
    earlier = as_ids(pc.list_flatten(lists), name)
    refuse_rounded(earlier, name)
    items = pd.api.types.union_categoricals([rows.items, earlier])
    histories = Sequences.from_lengths(items.codes[len(rows.items) :], list_lengths(lists))
    histories = histories.keep(~earlier.isin([""]))
    order = np.lexsort((histories.lengths, *rows.sort_keys(), rows.users.codes))
    rows, targets = rows.take(order), items.codes[order]
    lengths = histories.lengths[order]
    last = np.append(histories.items, -1)[histories.offsets[1:] - 1][order]

    is_first = np.diff(rows.users.codes, prepend=-1) != 0
    continues = last == np.roll(targets, 1)
    unchanged = (last == np.roll(last, 1)) & (lengths == np.roll(lengths, 1))
    if (broken := ~(is_first | continues | unchanged | (lengths == 0))).any():
        raise UserError(
            f"The histories in {name!r} do not follow from one another: one of user "
            f"{rows.users[broken.argmax()]!r} does not end with that user's previous item. Pass "
            "--set data.history=off to read the items alone."
        )

    first = histories.take(order[is_first])
    added = len(first.items)
    rows = rows.take(np.append(np.flatnonzero(is_first)[first.owners], np.arange(len(order))))
    codes, times, parts = np.append(first.items, targets), rows.times, rows.parts
    if times is not None:  # The history has no times, so it shares that of its target.
        ranks = lengths if times.tie_breaker is None else times.tie_breaker[added:]
        times = replace(times, tie_breaker=np.append(np.arange(-added, 0), ranks))
    if parts is not None:
        parts[:added] = np.where(parts[:added] == Part.TRAIN, Part.TRAIN, Part.HISTORY)
    return replace(rows, items=pd.Categorical.from_codes(codes, items.categories), times=times)


def refuse_growing_lists(users: pa.ChunkedArray, lists: pa.ChunkedArray, name: str) -> None:
    """Histories that are taken for baskets would repeat each item many times."""
    head = zip(users[:SAMPLE_ROWS].to_pylist(), lists[:SAMPLE_ROWS].to_pylist(), strict=True)
    grows = [
        len(after) > len(before) and after[: len(before)] == before
        for (user, before), (next_user, after) in pairwise(head)
        if user == next_user and before and after
    ]
    if 2 * sum(grows) > len(grows):
        raise UserError(
            f"Each list in {name!r} repeats the user's previous one, so it seems to be a history. "
            f"Name the column of its target with --item, and pass --set 'data.history={name}'."
        )
