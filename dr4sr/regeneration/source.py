"""The two kinds of source that a training set is mixed from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from dr4sr.data.examples import Examples
from dr4sr.data.provenance import UserSequences
from dr4sr.data.sequences import Sequences
from dr4sr.evaluation.scorer import Scorer


@dataclass(frozen=True)
class SourceData:
    """What a source may be made from: training data alone."""

    item_count: int
    seed: int
    # How many items the target model reads.
    max_length: int
    # Whether an item that a user has had is never recommended again.
    mask_history: bool
    # Each user's whole training sequence, and the same cut to what the target model can read.
    histories: Sequences
    originals: UserSequences
    # The outputs of stages. They are empty unless a source `needs` them.
    patterns: Sequences = Sequences.from_lists([])
    generated: UserSequences = UserSequences.of(patterns)
    written: UserSequences = generated
    # The teacher's draws for each labelled row, and the thinned copies that it labelled.
    labels: NDArray[np.int32] | None = None
    labelled_copies: tuple[UserSequences, ...] = ()
    # The target model, trained on the original data.
    model: Scorer | None = None
    # The passes of each source that is drawn ahead of training.
    stored: Mapping[str, Sequence[UserSequences]] = field(default_factory=dict)


class Source:
    """Its constructor takes a `SourceData` first. Its other arguments are its settings."""

    needs: ClassVar[tuple[str, ...]] = ()


class SequenceSource(Source):
    """Gives sequences whose next items are the targets. Its share is passes per epoch."""

    # True if only each sequence's last item is a target.
    last_only: ClassVar[bool] = False

    def draw(self, rng: np.random.Generator) -> UserSequences | Sequence[Sequence[int]]:
        """One pass: lists of item numbers or, to keep each one's user, `UserSequences`."""
        raise NotImplementedError


class TargetSource(Source):
    """Gives other targets to the prefixes of a batch. Its share is a part of each row's weight."""

    def targets(self, batch: UserSequences, rng: np.random.Generator) -> Examples:
        """Examples whose weights add up to at most 1 for a row. Their `sources` are ignored."""
        raise NotImplementedError


def one_pass(source: SequenceSource, rng: np.random.Generator) -> UserSequences:
    drawn = source.draw(rng)
    return (
        drawn if isinstance(drawn, UserSequences) else UserSequences.of(Sequences.from_lists(drawn))
    )
