"""A log after its split: what every stage works from."""

from dataclasses import dataclass, field, replace

from dr4sr.data.sequences import Ints, Sequences, spans
from dr4sr.data.vocabulary import Vocabulary
from dr4sr.errors import UserError


@dataclass(frozen=True)
class HeldOut:
    """Targets in the order of their users, each with its whole real history, never empty."""

    users: Ints
    histories: Sequences
    targets: Ints

    @classmethod
    def at(cls, whole: Sequences, users: Ints, lengths: Ints, targets: Ints) -> HeldOut:
        """Each history is the first `lengths` items of its user."""
        return cls(users, whole.cut(whole.offsets[users], lengths), targets)

    def within(self, item_count: int) -> HeldOut:
        """With the histories as a model of so many items reads them. Some may become empty."""
        known = self.histories.items < item_count
        return self if known.all() else replace(self, histories=self.histories.keep(known))

    def take(self, indices: Ints | slice) -> HeldOut:
        return HeldOut(self.users[indices], self.histories.take(indices), self.targets[indices])


@dataclass(frozen=True)
class Catalogue:
    """What is known about the items, by item index."""

    names: list[str] | None = None
    categories: Sequences | None = None
    category_names: list[str] = field(default_factory=list)

    def first(self, count: int) -> Catalogue:
        categories = self.categories and self.categories.take(slice(count))
        return replace(self, names=self.names and self.names[:count], categories=categories)


@dataclass(frozen=True)
class SideData:
    """What a model may read beside the training sequences. Nothing in it is held out."""

    # The event type of each row of `Dataset.train`.
    events: Ints | None = None
    event_types: list[str] = field(default_factory=list)
    target_event: str | None = None
    categories: Sequences | None = None
    # Under a split in time: the time of each row, and how many items come only after training.
    times: Ints | None = None
    later_items: int = 0


@dataclass(frozen=True)
class Dataset:
    name: str
    users: Vocabulary
    items: Vocabulary
    # One sequence per user, in the vocabulary's order. `train[u]` is a prefix of `whole[u]`.
    # Under a split in time, `train` ends before the users who come later.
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
    split: str = "leave-one-out"
    # The time of each row of `whole`, where the log has dates or is split in time.
    times: Ints | None = None
    ticks_per_second: int = 1
    # If some items come only after training: all items. `items` and `catalogue` are their start.
    later: tuple[Vocabulary, Catalogue] | None = None

    @property
    def side_data(self) -> SideData:
        events, times = (
            None
            if column is None
            else column[spans(self.whole.offsets[: len(self.train)], self.train.lengths)]
            for column in (self.events, self.times if self.split == "time" else None)
        )
        later = len(self.with_later_items().items) - len(self.items)
        categories = self.catalogue.categories
        return SideData(events, self.event_types, self.target_event, categories, times, later)

    def timed(self) -> Dataset:
        """With times on the sequences, for a model that reads them."""
        if self.times is None:
            raise UserError("This model needs event times, and the log has no dates or timestamps.")
        whole = replace(self.whole, times=self.times / self.ticks_per_second)
        validation, test = (
            HeldOut.at(whole, part.users, part.histories.lengths, part.targets)
            for part in (self.validation, self.test)
        )
        train = whole.cut(whole.offsets[: len(self.train)], self.train.lengths)
        return replace(self, whole=whole, train=train, validation=validation, test=test)

    def knowing(self, count: int) -> Dataset:
        """With the first `count` items alone known to a model."""
        if count == len(self.items):
            return self
        items, later = Vocabulary(self.items.ids[:count]), (self.items, self.catalogue)
        return replace(self, items=items, catalogue=self.catalogue.first(count), later=later)

    def with_later_items(self) -> Dataset:
        items, catalogue = self.later or (self.items, self.catalogue)
        return replace(self, items=items, catalogue=catalogue, later=None)

    def unsplit(self) -> Dataset:
        """The same log with all of it for training, and nothing held out."""
        empty = self.whole.take(slice(0))
        nothing = HeldOut(empty.items, empty, empty.items)
        return replace(self.with_later_items(), train=self.whole, validation=nothing, test=nothing)
