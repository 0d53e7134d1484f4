"""Settings of the learned teacher."""

from dataclasses import dataclass
from typing import Annotated

from dr4sr.config.bounds import Bounds, Count, Positive, Share
from dr4sr.config.schedule import Schedule
from dr4sr.config.typed import Section


@dataclass(frozen=True)
class TeacherConfig(Section):
    # Whether it reads item content. Unset, it does if you give a catalogue or `vectors`.
    content: bool | None = None
    # How titles are compared: `words`, `off`, or the name of a sentence-transformers model.
    text: str = "words"
    # A table with a row per item: its id, and then a list of numbers or a column for each.
    vectors: str | None = None
    # The items that it scores for a prefix, and the prefix's last items that it reads.
    candidates: Annotated[int, Bounds(8, 1024)] = 128
    recent: Annotated[int, Bounds(1, 200)] = 20
    hidden: Count = 64
    training: Schedule = Schedule(
        batch_size=128,
        learning_rate=1e-2,
        decay="linear",
        weight_decay=3e-4,
        round_steps=600,
        max_rounds=1,
    )


@dataclass(frozen=True)
class LabelConfig(Section):
    """How the teacher writes targets and sequences."""

    temperature: Positive = 0.7
    # Each fold of the users is labelled from the other folds' counts. 1 uses all the counts.
    folds: Annotated[int, Bounds(1, 20)] = 1
    # The thinned copies of each sequence that get targets, and the sequences written for each.
    thinned: Annotated[int, Bounds(1, 100)] = 3
    written: Annotated[int, Bounds(1, 100)] = 10
    # The chance that an item is the teacher's and not the source's: 0 restricted, 1 generalized.
    gamma: Share = 1.0
