"""The two kinds of source that a training set is mixed from."""

from typing import Protocol

import numpy as np

from dr4sr.data.examples import Examples
from dr4sr.data.sequences import Sequences
from dr4sr.data.traced import Traced


class Material(Protocol):
    """What a source may be made from: training data alone. Asking runs the stages behind it."""

    @property
    def item_count(self) -> int: ...

    @property
    def seed(self) -> int: ...

    @property
    def max_length(self) -> int:
        """How many items the target model reads."""

    @property
    def mask_history(self) -> bool:
        """Whether an item that a user has had is never recommended again."""

    def histories(self) -> Sequences:
        """Each user's whole training sequence."""

    def originals(self) -> Traced:
        """The histories, cut to what the target model can read."""

    def patterns(self) -> Sequences: ...

    def generated(self) -> Traced: ...


class SequenceSource:
    """Gives sequences whose next items are the targets. Its share is passes per epoch.

    A source's constructor takes `material`. Its other arguments are its settings.
    """

    def draw(self, rng: np.random.Generator) -> Traced:
        """One pass."""
        raise NotImplementedError


class TargetSource:
    """Gives other targets to the prefixes of a batch. Its share is a part of each row's weight."""

    def targets(self, batch: Traced, rng: np.random.Generator) -> Examples:
        """Examples whose weights add up to at most 1 for a row. Their `sources` are ignored."""
        raise NotImplementedError
