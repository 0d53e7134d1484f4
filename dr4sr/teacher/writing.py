"""What the teacher writes: targets for each prefix, and whole sequences."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dr4sr.data.prefixes import first_equal_rows
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.data.windows import chunk_bounds
from dr4sr.teacher.events import Events
from dr4sr.teacher.network import Teacher

Draws = NDArray[np.int32]
# Only this many of a prefix's candidates are ever drawn.
_BEST = 32
_ROWS_AT_ONCE = 200_000


def draw(logits: Tensor, items: Tensor, count: int, rng: np.random.Generator) -> Draws:
    """[prefixes, count] evenly spaced draws, which cover a distribution with the least noise.

    A prefix without a candidate gets -1.
    """
    best = min(_BEST, logits.shape[1])
    columns = torch.from_numpy(np.argpartition(logits.numpy(), -best, 1)[:, -best:])
    running = logits.gather(1, columns).softmax(1).cumsum(1)
    spaced = (np.arange(count) + rng.uniform(1e-4, 1 - 1e-4, (len(logits), 1))) / count
    places = torch.searchsorted(running, torch.from_numpy(spaced).float() * running[:, -1:])
    drawn = items.gather(1, columns.gather(1, places.clamp(max=best - 1)))
    return drawn.masked_fill(running[:, -1:].isnan(), -1).int().numpy()


def in_folds(teacher: Teacher, events: Events, users: Ints, folds: int) -> Iterator[Ints]:
    """The indices into `users` of one fold at a time, while the tables leave that fold out."""
    for fold in range(folds):
        if folds > 1:
            teacher.tables.count(events.keep(events.sequences.owners % folds != fold))
        yield np.flatnonzero(users % folds == fold)


def label(
    teacher: Teacher,
    sequences: Sequences,
    temperature: float,
    count: int,
    rng: np.random.Generator,
    advance: Callable[[int], object] = int,
) -> Draws:
    """[rows, count] targets for the prefix that ends at each row."""
    draws = np.empty((len(sequences.items), count), np.int32)
    for low, high in pairwise(chunk_bounds(sequences.lengths, _ROWS_AT_ONCE)):
        part = sequences.take(slice(low, high))
        # A thinned copy starts as its source does, so many prefixes recur.
        equal, own = first_equal_rows(part), draws[sequences.offsets[low] : sequences.offsets[high]]
        ends, copies = np.unique(equal, return_counts=True)
        for asked, items, logits in teacher.predict(part, ends):
            own[ends[asked]] = draw(logits / temperature, items, count, rng)
            advance(int(copies[asked].sum()))
        own[:] = own[equal]
    return draws


def rewrite(
    teacher: Teacher,
    sources: Sequences,
    temperature: float,
    gamma: float,
    rng: np.random.Generator,
    advance: Callable[[int], object] = int,
) -> Sequences:
    """After its first, each item is the teacher's with chance `gamma`, and else the source's."""
    written = Sequences(sources.items.copy(), sources.offsets)
    for position in range(1, sources.lengths.max(initial=0)):
        rows = sources.offsets[:-1][sources.lengths > position] + position
        advance(len(rows))
        rows = rows[rng.random(len(rows)) < gamma]
        for part, items, logits in teacher.predict(written, rows - 1):
            drawn = draw(logits / temperature, items, 1, rng)[:, 0]
            written.items[rows[part]] = np.where(drawn < 0, written.items[rows[part]], drawn)
    return written
