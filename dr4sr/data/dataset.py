"""A log after its split: what every stage works from."""

from dataclasses import dataclass, field, replace

from dr4sr.data.sequences import Ints, Sequences, spans
from dr4sr.data.vocabulary import Vocabulary


@dataclass(frozen=True)
class HeldOut:
    """Targets in the order of their users, each with its whole real history, never empty."""

    users: Ints
    histories: Sequences
    targets: Ints

    def take(self, indices: Ints | slice) -> "HeldOut":
        return HeldOut(self.users[indices], self.histories.take(indices), self.targets[indices])


@dataclass(frozen=True)
class Catalogue:
    """What is known about the items, by item index."""

    names: list[str] | None = None
    categories: Sequences | None = None
    category_names: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SideData:
    """What a model may read beside the training sequences. Nothing in it is held out."""

    # The event type of each row of `Dataset.train`.
    events: Ints | None = None
    event_types: list[str] = field(default_factory=list)
    target_event: str | None = None
    categories: Sequences | None = None


@dataclass(frozen=True)
class Dataset:
    name: str
    users: Vocabulary
    items: Vocabulary
    # One sequence per user, in the vocabulary's order. `train[u]` is a prefix of `whole[u]`.
    whole: Sequences
    train: Sequences
    validation: HeldOut
    test: HeldOut
    # True when an item in a user's history is never recommended again.
    mask_history: bool
    catalogue: Catalogue = Catalogue()
    # The event type of each row of `whole`, where the log has an event column.
    events: Ints | None = None
    event_types: list[str] = field(default_factory=list)
    # Sentences on what was assumed and left out.
    notes: list[str] = field(default_factory=list)
    # The type of the held-out events, if they were chosen by it.
    target_event: str | None = None

    @property
    def side_data(self) -> SideData:
        events = self.events
        if events is not None:
            events = events[spans(self.whole.offsets[:-1], self.train.lengths)]
        return SideData(events, self.event_types, self.target_event, self.catalogue.categories)

    def unsplit(self) -> "Dataset":
        """The same log with all of it for training, and nothing held out."""
        empty = self.whole.take(slice(0))
        nothing = HeldOut(empty.items, empty, empty.items)
        return replace(self, train=self.whole, validation=nothing, test=nothing)
