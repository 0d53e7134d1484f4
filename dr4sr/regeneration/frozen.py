"""A mixture written out as a fixed set: what an export holds, in a form that can be trained on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise
from typing import Literal

import numpy as np

from dr4sr.config.schedule import Schedule
from dr4sr.data.batch import Batch, LazyBatches
from dr4sr.data.examples import Examples, Floats
from dr4sr.data.fingerprints import digest
from dr4sr.data.prefixes import first_equal_rows, groups
from dr4sr.data.provenance import UserSequences
from dr4sr.data.sequences import Ints, offsets_of, spans
from dr4sr.data.windows import chunk_bounds
from dr4sr.regeneration.mixture import Mixture

Form = Literal["weighted", "rows", "sequences"]
DRAWS = 8
# A source or a model may score the whole catalogue for each row that it is shown.
_CHUNK_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Frozen:
    """A `TrainingSet` that is the same in every epoch. Its examples are in the order of rows."""

    pool: UserSequences
    # The source of each sequence, as a number in `names`.
    sources: Ints
    examples: Examples
    names: list[str]
    schedule: Schedule
    # How many epochs of the mixture it was made from.
    draws: int = 1

    def batches(self, rng: np.random.Generator) -> Sequence[Batch]:
        order, events = rng.permutation(len(self.pool)), self.schedule.batch_events
        costs = self.pool.sequences.lengths[order] if events else np.ones_like(order)
        bounds = chunk_bounds(costs, events or self.schedule.batch_size)
        return LazyBatches(len(bounds) - 1, lambda i: self.batch(order[bounds[i] : bounds[i + 1]]))

    def sample(self, count: int, rng: np.random.Generator) -> Batch:
        return self.batch(rng.integers(len(self.pool), size=count))

    def batch(self, members: Ints) -> Batch:
        part = self.take(members)
        return Batch.for_training(part.pool.sequences, part.pool.users, part.examples)

    def take(self, members: Ints) -> Frozen:
        """Some of the sequences, each with its examples."""
        offsets, pool = self.pool.sequences.offsets, self.pool.take(members)
        first = np.searchsorted(self.examples.rows, offsets[members])
        counts = np.searchsorted(self.examples.rows, offsets[members + 1]) - first
        examples = self.examples.take(spans(first, counts))
        shifts = np.repeat(pool.sequences.offsets[:-1] - offsets[members], counts)
        examples = replace(examples, rows=examples.rows + shifts)
        return replace(self, pool=pool, sources=self.sources[members], examples=examples)

    def with_weights(self, weights: np.ndarray) -> Frozen:
        return replace(self, examples=replace(self.examples, weights=weights.astype(np.float32)))

    def pruned(self) -> Frozen:
        """Without the examples that weigh nothing, and the sequences left with no example."""
        kept = replace(self, examples=self.examples.take(self.examples.weights > 0))
        return kept.take(np.unique(self.pool.sequences.owners[kept.examples.rows]))


def freeze(
    mixture: Mixture,
    form: Form,
    draws: int = DRAWS,
    seed: int = 0,
    weigh: Callable[[Batch], Floats] | None = None,
) -> Frozen:
    """`draws` epochs of a mixture as one set. A mixture of fixed sequences is drawn only once.

    - `weighted`: distinct (prefix, target) rows, each with its mean weight in an epoch.
    - `rows`: those rows drawn in proportion to weight. A weight is a row's number of copies.
    - `sequences`: next items alone, without drawn targets. Written as prefix + target, those
      would repeat their prefixes' real items so often that the set is worse than the original.

    `weigh` gives a factor for each example of a batch, as DR4SR+'s personalizer does.
    """
    rng = np.random.default_rng(seed)
    plain = form == "sequences"
    count, epochs = _epochs(mixture.sequences_alone() if plain else mixture, draws, rng)
    frozen = _joined(list(epochs)) if plain else _summed(epochs)
    frozen, weights = replace(frozen, draws=count), frozen.examples.weights
    if weigh:
        weights = weights * np.concatenate([weigh(frozen.batch(c)) for c in _chunks(frozen.pool)])
    if plain:
        return frozen.with_weights(weights)
    if form == "weighted":
        return frozen.with_weights(weights / count).pruned()
    # One copy of each row could not show the personalizer's weights.
    copies = weights * (draws / count if weigh else 1)
    return frozen.with_weights(np.floor(copies + rng.random(len(copies)))).pruned()


def _chunks(pool: UserSequences) -> Iterator[Ints]:
    return (
        np.arange(*ends) for ends in pairwise(chunk_bounds(pool.sequences.lengths, _CHUNK_ROWS))
    )


def _epoch(mixture: Mixture, rng: np.random.Generator) -> Frozen:
    (pool, sources), parts = mixture.draw(rng), []
    for members in _chunks(pool):
        part = mixture.examples(pool.take(members), sources[members], rng)
        part = part.take(np.argsort(part.rows, kind="stable"))
        parts.append(replace(part, rows=part.rows + pool.sequences.offsets[members[0]]))
    return Frozen(pool, sources, Examples.concatenate(parts), mixture.names, mixture.schedule)


def _epochs(mixture: Mixture, draws: int, rng: np.random.Generator) -> tuple[int, Iterable[Frozen]]:
    """How many epochs it takes, and those epochs, drawn when they are needed."""
    epochs = (_epoch(mixture, rng) for _ in range(draws))
    first = list(islice(epochs, 2))
    contents = {digest(e.pool.sequences, e.pool.users, e.examples.targets) for e in first}
    if len(contents) == 1 and not mixture.has_passes and (first[0].examples.weights == 1).all():
        return 1, first[:1]
    return draws, chain(first, epochs)


def _joined(parts: Sequence[Frozen]) -> Frozen:
    starts = offsets_of([len(part.pool.sequences.items) for part in parts])
    examples = [replace(p.examples, rows=p.examples.rows + starts[i]) for i, p in enumerate(parts)]
    return replace(
        parts[0],
        pool=UserSequences.concatenate([part.pool for part in parts]),
        sources=np.concatenate([part.sources for part in parts]),
        examples=Examples.concatenate(examples),
    )


def _summed(epochs: Iterable[Frozen]) -> Frozen:
    """Merging whenever the new examples outnumber the merged ones bounds both time and memory."""
    held: list[Frozen] = []
    for epoch in epochs:
        held.append(epoch)
        if sum(len(part.examples) for part in held[1:]) >= len(held[0].examples):
            held = [_merged(_joined(held))]
    return _merged(_joined(held))


def _merged(frozen: Frozen) -> Frozen:
    """One example for each user, memory, prefix, target and source, with the sum of weights."""
    examples, pool = frozen.examples, frozen.pool
    rows = first_equal_rows(pool.sequences, groups(pool.users, pool.memories)[1])[examples.rows]
    first, group = groups(rows, examples.targets, examples.sources)
    merged = replace(frozen, examples=replace(examples, rows=rows).take(first))
    return merged.with_weights(np.bincount(group, examples.weights)).pruned()
