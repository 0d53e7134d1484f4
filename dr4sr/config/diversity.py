"""Settings for diverse lists: re-ranking, the learned kernels and the simulator."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from dr4sr.config.bounds import Bounds, Count, Name, NonNegative, Positive, Rate, Share
from dr4sr.config.typed import Section
from dr4sr.errors import UserError

Several = Annotated[int, Bounds(2)]
Slots = Annotated[int, Bounds(1, 64, "each example costs a determinant of that size")]
# Lists sorted by score, whose diversity is only measured.
PLAIN = "plain"


@dataclass(frozen=True)
class RerankConfig(Section):
    # 0 is plain sorting, and 1 is diversity alone. Unset, it is the method's usual one.
    strength: Share | None = None
    # How many of the best-scored items a list is chosen from.
    candidates: Count = 100
    # What makes two items alike. `auto` is `both` where there are categories.
    features: Literal["auto", "embeddings", "categories", "both"] = "auto"
    # Items need differ only within this many neighbouring places. Unset means the whole list.
    window: Count | None = None
    # Order the picked items by score, which costs less accuracy. A window keeps the picks' order.
    sort: bool = True
    # The kernel of `dpp-rbf`. An alpha above 1 costs an eigendecomposition per user.
    alpha: NonNegative = 1.0
    sigma: Annotated[float, Bounds(0.01)] = 1.0


@dataclass(frozen=True)
class DeepKernelConfig(Section):
    hidden: Count = 64
    width: Count = 32
    # How many of a user's best candidates count as shown.
    shown: Several = 40
    batch_size: Count = 128


@dataclass(frozen=True)
class DppNetConfig(Section):
    hidden: Count = 32
    heads: Count = 4
    # The longest list that it is trained to draw.
    length: Several = 20
    # How many users' candidates it is trained on.
    lists: Count = 512
    batch_size: Count = 16


@dataclass(frozen=True)
class DiversifyConfig(Section):
    methods: tuple[Name, ...] = ()
    # With this, such as `2%`, the strength is chosen on validation.
    max_accuracy_loss: str | None = None
    # The length of the lists that are judged, and the most users of a split that they are made for.
    k: Annotated[int, Bounds(2, 1000)] = 10
    users: Count = 50_000
    deep: DeepKernelConfig = DeepKernelConfig()
    dppnet: DppNetConfig = DppNetConfig()

    def __post_init__(self) -> None:
        _ = self.budget

    @property
    def budget(self) -> float | None:
        """`max_accuracy_loss` as a share."""
        if self.max_accuracy_loss is None:
            return None
        found = re.fullmatch(r"\s*(\d*[.,]?\d+)\s*(%?)\s*", self.max_accuracy_loss)
        share = float(found[1].replace(",", ".")) / (100 if found[2] else 1) if found else 1
        if share >= 1:
            raise UserError(
                "--max-accuracy-loss must be a percentage below 100, such as 2%, or a share below "
                f"1, such as 0.02, not {self.max_accuracy_loss!r:.60}."
            )
        return share

    @property
    def asked(self) -> bool:
        return "off" not in self.methods and (bool(self.methods) or self.budget is not None)

    @property
    def reranks(self) -> bool:
        return self.asked and self.methods != (PLAIN,)


def check_strength(options: Mapping[str, Any], config: DiversifyConfig) -> None:
    """Refuse a `--strength` that would have no effect."""
    if options.get("max_accuracy_loss") is not None:
        raise UserError(
            "--max-accuracy-loss chooses the strength. Give it or --strength, not both."
        )
    if not config.reranks:
        raise UserError("--strength needs a method. Add --diversify dpp, for example.")


@dataclass(frozen=True)
class DiversityKernelConfig(Section):
    width: Count = 64
    set_size: Several = 5
    use_categories: bool = True
    batch_size: Count = 1024


@dataclass(frozen=True)
class SetLossConfig(Section):
    # The slots of one set. Only CDSL has previous items. The published 3 targets and 3 negatives
    # were less accurate and less diverse on the validation users of Toys.
    previous: Slots = 5
    targets: Slots = 1
    negatives: Slots = 8
    # The share of the identity in the kernel. At 1 no item repels another, which is the control.
    shrinkage: Share = 0.0
    # Its weight where it is added to another loss, as in `softmax+dsl`.
    weight: NonNegative = 1.0
    kernel: DiversityKernelConfig = DiversityKernelConfig()


@dataclass(frozen=True)
class D2rlConfig(Section):
    hidden: Count = 64
    # Each episode plays all rounds with a fresh draw of users, and learns after each round.
    episodes: Annotated[int, Bounds(0)] = 40
    users_per_episode: Count = 128
    updates_per_round: Count = 2
    batch_size: Count = 128
    actor_learning_rate: Positive = 1e-3
    critic_learning_rate: Positive = 1e-3
    discount: Rate = 0.5
    # How far the target networks move at each update.
    target_rate: Share = 0.02
    # The length of the noise that is added to a unit action in training.
    noise: NonNegative = 0.5


@dataclass(frozen=True)
class SimulateConfig(Section):
    rounds: Count = 10
    slate: Several = 5
    # The simulated catalogue: this many of the most popular items.
    items: Several = 1000
    # The most users to score on. They are at most half of all, and D2RL trains on the others.
    users: Count = 500
    # The most liked items that an agent is told of at the start.
    recent: Count = 10
    # The share of the catalogue that a user would at first more likely accept than refuse.
    liked_share: Annotated[float, Bounds(0.001, 0.5)] = 0.05
    # The dial and the candidates with which D2RL and C2UCB both pick slates.
    strength: Share = 0.3
    candidates: Count = 100
    # C2UCB's weight on its uncertainty, and its ridge penalty.
    exploration: NonNegative = 0.1
    ridge: Positive = 3.0
    d2rl: D2rlConfig = D2rlConfig()
