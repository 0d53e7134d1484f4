"""CL4SRec (Xie et al., 2022): SASRec, and a contrast between two views of each sequence."""

from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dr4sr.config.bounds import Count, NonNegative, Positive, Rate, Share
from dr4sr.data.batch import Batch
from dr4sr.data.sequences import Sequences
from dr4sr.data.windows import windows
from dr4sr.models.model import ItemTable, Model
from dr4sr.models.sasrec import SASRec
from dr4sr.models.similarity import Dot
from dr4sr.models.views import draw_views
from dr4sr.nn.partition import EXCLUDED
from dr4sr.nn.rounding import round_rows


def info_nce(views: Tensor, temperature: float) -> Tensor:
    """Rows i and i + n of [2n, d] are a pair. Each must pick its partner among all other rows."""
    count = len(views)
    logits = torch.mm(round_rows(views / temperature), round_rows(views).T)[:count, :count]
    rows = torch.arange(count, device=views.device)
    logits = logits.to(views.dtype).index_put((rows, rows), views.new_full((), EXCLUDED))
    return F.cross_entropy(logits, rows.roll(count // 2))


class CL4SRec(Model):
    def __init__(
        self,
        item_count: int,
        histories: Sequences,
        width: int,
        max_length: int,
        views: Literal["original", "regenerated"] = "original",
        weight: NonNegative = 0.1,
        temperature: Positive = 1.0,
        crop: Share = 0.2,
        mask: Share = 0.7,
        reorder: Share = 0.2,
        layers: Count = 2,
        heads: Count = 2,
        hidden: Count = 128,
        dropout: Rate = 0.5,
    ) -> None:
        encoder = SASRec(width, max_length, layers, heads, hidden, dropout)
        super().__init__(item_count, width, max_length, encoder, Dot())
        self.weight, self.temperature, self.shares = weight, temperature, (crop, mask, reorder)
        self.mask_vector = nn.Parameter(0.02 * torch.randn(width))
        self.originals = windows(histories, max_length, False)[0] if views == "original" else None

    def contrasted(self, batch: Batch, rng: np.random.Generator) -> Sequences:
        """The batch's own sequences or as many original ones, of two or more items."""
        if self.originals is None:
            return batch.sequences.take(batch.sequences.lengths > 1)
        count = min(len(batch), len(self.originals))
        return self.originals.take(rng.choice(len(self.originals), count, replace=False))

    def penalty(self, batch: Batch, table: ItemTable) -> Tensor:
        rng = np.random.default_rng(int(torch.randint(1 << 62, ())))
        sequences = self.contrasted(batch, rng)
        if len(sequences) < 2:
            return 0 * self.mask_vector.sum()  # DDP wants a gradient for every parameter.
        drawn, masked = draw_views(Sequences.concatenate([sequences] * 2), *self.shares, rng)
        views = Batch(drawn, device=batch.device)
        x = torch.where(views.tensor(masked)[:, None], self.mask_vector, table(views.items))
        states = self.encoder(x, views)
        sums = states.new_zeros(len(views), self.width).index_add(0, views.owners, states)
        return self.weight * info_nce(sums / views.lengths[:, None], self.temperature)
