import numpy as np
import pytest

from dr4sr.data.prefixes import first_equal_rows
from dr4sr.data.sequences import Sequences


@pytest.mark.parametrize("kind_count", [1, 3])
def test_first_equal_rows_equal_a_dictionary_of_prefixes(kind_count):
    rng = np.random.default_rng(0)
    lists = [rng.integers(3, size=rng.integers(9)).tolist() for _ in range(200)]
    kinds, first, expected = rng.integers(kind_count, size=len(lists)), {}, []
    for kind, items in zip(kinds, lists, strict=True):
        for end in range(len(items)):
            expected.append(first.setdefault((kind, *items[: end + 1]), len(expected)))
    given = kinds if kind_count > 1 else None
    assert first_equal_rows(Sequences.from_lists(lists), given).tolist() == expected
