"""Items of the user's catalogue that have no training event."""

from collections.abc import Iterable
from dataclasses import replace

from dr4sr.data.dataset import HeldOut
from dr4sr.data.log import plural
from dr4sr.data.sequences import Sequences
from dr4sr.data.split import Split
from dr4sr.data.vocabulary import Vocabulary


def with_new_items(split: Split, known: int, listed: Iterable[str]) -> tuple[Split, int]:
    """The `listed` items follow the `known` ones, in an order that no later event has a say in.

    Returns the split, and how many items a model then knows.
    """
    log = split.log
    new = sorted(set(listed) - {*log.items.ids[:known], ""})
    if not new:
        return split, known
    items = Vocabulary(dict.fromkeys([*log.items.ids[:known], *new, *log.items.ids[known:]]))
    codes = items.encode(log.items.ids)

    def renumbered(sequences: Sequences) -> Sequences:
        return Sequences(codes[sequences.items], sequences.offsets)

    validation, test = (
        HeldOut(part.users, renumbered(part.histories), codes[part.targets])
        for part in (split.validation, split.test)
    )
    log = replace(log, items=items, sequences=renumbered(log.sequences)).noting(
        f"The catalogue adds {plural(len(new), 'item')} with no training event (data.new_items)."
    )
    return replace(split, log=log, validation=validation, test=test), known + len(new)
