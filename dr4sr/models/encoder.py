"""The one interface that a target model implements."""

from collections.abc import Callable
from typing import ClassVar

from torch import Tensor, nn

from dr4sr.data.batch import Batch


class Encoder(nn.Module):
    """Turns item embeddings into one query per row.

    The constructor's typed arguments are the model's settings (`model.args` in a recipe). It is
    also given `width` and `max_length`, if it names them.
    """

    # Set to False if a row's output depends on later rows. Each prefix is then encoded by itself.
    causal: ClassVar[bool] = True
    # Set to True to read `batch.times`. The log must then have dates or timestamps.
    needs_times: ClassVar[bool] = False
    # Used unless `training.weight_decay` is set.
    weight_decay: ClassVar[float] = 0.0

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        """[T, width] to [T, width]. The rows of all sequences lie end to end, as in `batch`."""
        raise NotImplementedError

    def last(self, x: Tensor, batch: Batch) -> Tensor:
        """The output at each sequence's last row. Override it where that can be had for less."""
        return self(x, batch)[batch.last_rows]

    def extra_loss(self, batch: Batch, embed: Callable[[Tensor], Tensor]) -> Tensor | float:
        """A term of its own, added to each step's loss. `embed` gives the vectors of items."""
        return 0.0
