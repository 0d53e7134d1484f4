"""A training set as a mixture of named sources, each with a share."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dr4sr.config.load import CONTROL
from dr4sr.config.schedule import Schedule
from dr4sr.config.typed import arguments_for
from dr4sr.data.batch import Batch, LazyBatches
from dr4sr.data.examples import Examples
from dr4sr.data.provenance import UserSequences
from dr4sr.data.sequences import Ints
from dr4sr.data.windows import chunk_bounds
from dr4sr.errors import UserError, unknown
from dr4sr.regeneration.registry import SOURCES
from dr4sr.regeneration.source import SequenceSource, SourceData, TargetSource, one_pass
from dr4sr.regeneration.sources.stored import Passes


def source_arguments(name: str, settings: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Empty for a user's own source, whose stage has them."""
    if name in SOURCES:
        return arguments_for(SOURCES[name], settings.get(name, {}), f"sources.{name}", ("data",))
    if not any("from" in settings.get(own, {}) for own in (name, name.removesuffix(CONTROL))):
        raise unknown("source", name, SOURCES)
    return {}


def target_sources(shares: Mapping[str, float]) -> list[str]:
    kinds = {name: SOURCES.get(name, SequenceSource) for name in shares if shares[name]}
    return [name for name, kind in kinds.items() if issubclass(kind, TargetSource)]


def check_shares(shares: Mapping[str, float]) -> None:
    targets = target_sources(shares)
    if sum(shares[name] for name in targets) > 1 + 1e-9:
        raise UserError("The shares of the sources of targets add up to more than 1.")
    if not any(share > 0 for name, share in shares.items() if name not in targets):
        raise UserError("A variant needs a source of sequences, such as `original: 1`.")


class Mixture:
    def __init__(
        self,
        shares: Mapping[str, float],
        settings: Mapping[str, Mapping[str, Any]],
        data: SourceData,
        schedule: Schedule,
    ) -> None:
        self.shares = {name: share for name, share in sorted(shares.items()) if share > 0}
        self.names = list(self.shares)
        self.schedule, self.max_length = schedule, data.max_length
        self._sequence_sources: list[tuple[int, float, SequenceSource]] = []
        self._target_sources: list[tuple[int, float, TargetSource]] = []
        for number, (name, share) in enumerate(self.shares.items()):
            source = (
                Passes(data.stored[name])
                if name in data.stored
                else SOURCES[name](data, **source_arguments(name, settings))  # type: ignore[call-arg]
            )
            if isinstance(source, SequenceSource):
                self._sequence_sources.append((number, share, source))
            else:
                self._target_sources.append((number, share, source))
        self._epoch: tuple[UserSequences, Ints] | None = None

    @property
    def has_passes(self) -> bool:
        """Whether a source picks among stored passes that differ, and may pick one twice."""
        stored = (
            source.passes for *_, source in self._sequence_sources if isinstance(source, Passes)
        )
        return any(len({part.sequences.fingerprint() for part in passes}) > 1 for passes in stored)

    def sequences_alone(self) -> Mixture:
        """The same sequences, with all the weight on their real next items."""
        alone = copy.copy(self)
        alone._target_sources = []
        return alone

    def draw(self, rng: np.random.Generator) -> tuple[UserSequences, Ints]:
        """One epoch's sequences, and the number of each one's source in `names`."""
        parts, numbers = [], []
        for number, share, source in self._sequence_sources:
            for done in range(math.ceil(share)):
                part = one_pass(source, rng)
                if share - done < 1:
                    count = math.ceil((share - done) * len(part))
                    part = part.take(rng.permutation(len(part))[:count])
                parts.append(replace(part, sequences=part.sequences.tail(self.max_length + 1)))
                numbers.append(np.full(len(part), number))
        pool = UserSequences.concatenate(parts)
        usable = np.flatnonzero(pool.sequences.lengths >= 2)
        if not len(usable):
            raise UserError(f"The sources {', '.join(self.names)} give no sequence to train on.")
        return pool.take(usable), np.concatenate(numbers)[usable]

    def examples(self, part: UserSequences, numbers: Ints, rng: np.random.Generator) -> Examples:
        """The real next items of some sequences, and the targets drawn for their prefixes."""
        real = Examples.next_items(part.sequences, numbers)
        if single := [number for number, _, source in self._sequence_sources if source.last_only]:
            passed_over = np.isin(real.sources, single) & (part.sequences.remaining[real.rows] > 1)
            real = replace(real, weights=real.weights * ~passed_over)
        if not self._target_sources:
            return real
        real_share = 1 - sum(share for _, share, _ in self._target_sources)
        found = [replace(real, weights=real.weights * np.float32(real_share))]
        for number, share, source in self._target_sources:
            drawn = source.targets(part, rng)
            sources = np.full(len(drawn), number)
            found.append(replace(drawn, weights=drawn.weights * np.float32(share), sources=sources))
        examples = Examples.concatenate(found)
        readable = part.sequences.positions[examples.rows] < self.max_length
        return examples.take(readable & (examples.weights > 0))

    def batches(self, rng: np.random.Generator) -> Sequence[Batch]:
        self._epoch = pool, numbers = self.draw(rng)
        if self.schedule.shuffle == "prefixes":
            return self._prefix_batches(pool, numbers, rng)
        order, seed = rng.permutation(len(pool)), int(rng.integers(1 << 62))
        if self.schedule.batch_events:
            bounds = chunk_bounds(pool.sequences.lengths[order], self.schedule.batch_events)
        else:
            bounds = chunk_bounds(np.ones_like(order), self.schedule.batch_size)

        def build(index: int) -> Batch:
            members = order[bounds[index] : bounds[index + 1]]
            return self._batch(pool, numbers, members, np.random.default_rng([seed, index]))

        return LazyBatches(len(bounds) - 1, build)

    def _prefix_batches(
        self, pool: UserSequences, numbers: Ints, rng: np.random.Generator
    ) -> Sequence[Batch]:
        """Each prefix that has a next item, once."""
        whole, size = pool.sequences, self.schedule.batch_events or self.schedule.batch_size
        rows, seed = rng.permutation(np.flatnonzero(whole.remaining)), int(rng.integers(1 << 62))

        def build(index: int) -> Batch:
            ends = rows[index * size : (index + 1) * size]
            owners, positions = whole.owners[ends], whole.positions[ends]
            part = replace(pool.take(owners), sequences=whole.cut(ends - positions, positions + 2))
            examples = self.examples(part, numbers[owners], np.random.default_rng([seed, index]))
            last = examples.take(part.sequences.remaining[examples.rows] == 1)
            return Batch.for_training(part.sequences, part.users, last)

        return LazyBatches(math.ceil(len(rows) / size), build)

    def sample(self, count: int, rng: np.random.Generator) -> Batch:
        """`count` random sequences of the current epoch."""
        if self._epoch is None:
            self._epoch = self.draw(np.random.default_rng(0))
        pool, numbers = self._epoch
        return self._batch(pool, numbers, rng.integers(len(pool), size=count), rng)

    def _batch(
        self, pool: UserSequences, numbers: Ints, members: Ints, rng: np.random.Generator
    ) -> Batch:
        part = pool.take(members)
        examples = self.examples(part, numbers[members], rng)
        return Batch.for_training(part.sequences, part.users, examples)
