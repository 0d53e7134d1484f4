"""How a network is optimised and when it stops."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from dr4sr.config.bounds import Bounds, Count, NonNegative, Positive
from dr4sr.config.typed import Section

_LEAST_ROUND = 20


@dataclass(frozen=True)
class Schedule(Section):
    # A batch holds `batch_size` sequences or, if it is set, about `batch_events` items.
    batch_size: Count = 256
    batch_events: Count | None = None
    # With `prefixes`, a batch is that many prefixes of any sequences, each with its own targets.
    shuffle: Literal["sequences", "prefixes"] = "sequences"
    optimizer: Literal["adam", "adagrad"] = "adam"
    learning_rate: Positive = 1e-3
    # The rate rises linearly over these steps, and then may decay to zero at `max_rounds`.
    warmup_steps: Annotated[int, Bounds(0)] = 0
    decay: Literal["constant", "linear", "cosine"] = "constant"
    beta2: Annotated[float, Bounds(0, 0.99999)] = 0.999
    # Unset, it is the model's own.
    weight_decay: NonNegative | None = None
    # `lazy` updates only the embeddings that a step used. `auto` does so from 50,000 items.
    embedding_updates: Literal["auto", "dense", "lazy"] = "auto"
    # Validate and keep a moving average of the parameters, over about this many steps.
    average_steps: Count | None = None
    # A round ends with validation and a checkpoint. It is this many steps or, unset, one epoch.
    round_steps: Count | None = None
    # Keep those steps between a quarter of an epoch and four epochs of the original data.
    scale_rounds: bool = False
    max_rounds: Count = 1000
    # Stop after this many rounds without a better validation NDCG@20.
    patience: Count = 20
    # `auto` multiplies matrices in bfloat16 where the hardware does so natively.
    precision: Literal["auto", "float32", "bfloat16"] = "auto"

    def scaled(self, sequences: int, events: int) -> Schedule:
        """For a log of this size, whichever variant is trained on it."""
        if not (self.scale_rounds and self.round_steps):
            return self
        epoch = events / self.batch_events if self.batch_events else sequences / self.batch_size
        steps = max(min(self.round_steps, max(4 * epoch, _LEAST_ROUND)), epoch / 4)
        return replace(self, round_steps=round(steps), scale_rounds=False)
