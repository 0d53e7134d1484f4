"""Columns of ids and labels, as text."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dr4sr.data.log import fold
from dr4sr.errors import UserError

# What other programs write for a missing value. In a column of ids they are ids all the same.
PLACEHOLDERS = ("na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "undefined")
# Not 1e+05, which is how R writes exactly 100000.
_ROUNDED = r"^\d([.,]\d+[eE]\+\d+|[eE]\+[1-9]\d)$"


def as_text(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    """Without the spaces around a value. A missing value becomes the empty text."""
    if pa.types.is_nested(column.type):
        raise UserError(
            f"The column {name!r} holds lists or objects where one value is needed. Choose "
            "another, or expand it first, as with DataFrame.explode."
        )
    return pc.utf8_trim_whitespace(pc.fill_null(column.cast(pa.string()), ""))


def as_ids(column: pa.ChunkedArray, name: str) -> pd.Categorical:
    if pa.types.is_floating(column.type):
        column = _whole_numbers(column, name)
    if not pa.types.is_string(column.type):
        column = as_text(column, name)
    # Tidying the distinct values, and not the column, saves a copy of it.
    written = column.dictionary_encode(null_encoding="encode").combine_chunks()
    tidy = as_text(written.dictionary, name).dictionary_encode()
    codes = tidy.indices.to_numpy()[written.indices.to_numpy()]
    return pd.Categorical.from_codes(codes, tidy.dictionary.to_pandas())


def refuse_rounded(ids: pd.Categorical, name: str) -> None:
    texts = pa.array(ids.categories, pa.string())
    rounded = np.flatnonzero(pc.match_substring_regex(texts, _ROUNDED).to_numpy(False))
    if len(rounded) and len(used := ids.codes[np.isin(ids.codes, rounded)]):
        raise UserError(
            f"The column {name!r} has ids such as {ids.categories[used[0]]!r}, which a spreadsheet "
            "has rounded, so different ids have merged. Export the log again from its source, "
            "with that column as text."
        )


def merge_spellings(labels: pd.Categorical) -> pd.Categorical:
    """`View` and `view` are one event type, which goes by its commonest spelling."""
    spellings = labels.categories.to_numpy(dtype=object)
    groups, _ = pd.factorize(np.array([fold(label) for label in spellings], dtype=object))
    counts = np.bincount(labels.codes, minlength=len(spellings))
    commonest_first = np.lexsort((spellings, -counts))
    leaders = commonest_first[np.unique(groups[commonest_first], return_index=True)[1]]
    return pd.Categorical.from_codes(groups[labels.codes], spellings[leaders])


def _whole_numbers(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    """One missing value makes pandas hold integer ids as floats. The id 7.0 is `7`."""
    values = column.to_numpy()
    present = values[~np.isnan(values)]
    if np.abs(present).max(initial=0) >= 2.0 ** (np.finfo(values.dtype).nmant + 1):
        raise UserError(
            f"The ids in {name!r} are floating-point numbers too large to be exact, so some may "
            "have merged. Load that column as text, as with dtype=str."
        )
    numbers = pa.chunked_array([pa.array(values, from_pandas=True)])
    return numbers if (present % 1).any() else numbers.cast(pa.int64())
