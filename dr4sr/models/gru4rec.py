"""GRU4Rec (Hidasi et al., 2016), over packed rows."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from dr4sr.config.bounds import Count, Rate
from dr4sr.data.batch import Batch
from dr4sr.models.encoder import Encoder
from dr4sr.nn.blocks import initialise
from dr4sr.nn.dropout import Dropout
from dr4sr.nn.recurrence import gru_states
from dr4sr.nn.rounding import round_rows


class GRU4Rec(Encoder):
    weight_decay = 1e-4

    def __init__(
        self, width: int, layers: Count = 2, hidden: Count = 256, dropout: Rate = 0.2
    ) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.gru = nn.GRU(width, hidden, layers, bias=False)
        self.output = nn.Linear(hidden, width)
        initialise(self)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        states, places = self._states(x, batch)
        return self._project(states, x.dtype).index_select(0, places)

    def last(self, x: Tensor, batch: Batch) -> Tensor:
        states, places = self._states(x, batch)
        return self._project(states.index_select(0, places[batch.last_rows]), x.dtype)

    def _project(self, states: Tensor, dtype: torch.dtype) -> Tensor:
        return self.output(round_rows(states))[: len(states)].to(dtype)

    def _states(self, x: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """The top layer's states in the order of a `PackedSequence`, and each row's place there."""
        sequences = batch.sequences
        order = np.lexsort((-sequences.lengths[sequences.owners], sequences.positions))
        sizes, places = np.bincount(sequences.positions), batch.tensor(np.argsort(order))
        x = self.dropout(x).index_select(0, batch.tensor(order))
        if torch.compiler.is_exporting():  # Of one sequence.
            return self.gru(x[:, None])[0][:, 0], places
        if not x.is_cpu:
            # Under any autocast, cuDNN would run in float16, which needs a scaled loss.
            with torch.autocast("cuda", enabled=False):
                return self.gru(PackedSequence(x.float(), torch.from_numpy(sizes)))[0].data, places
        for layer in range(self.gru.num_layers):
            inputs = F.linear(round_rows(x), self.gru.get_parameter(f"weight_ih_l{layer}"))
            recurrent = self.gru.get_parameter(f"weight_hh_l{layer}")
            x = gru_states(inputs[: len(x)], recurrent, sizes.tolist())
        return x, places
