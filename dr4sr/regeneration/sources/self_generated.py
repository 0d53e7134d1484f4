"""One round of RSIR: the model continues real prefixes while it stays true to their users."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from dr4sr.config.bounds import Count, Share
from dr4sr.data.provenance import UserSequences
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.evaluation.scorer import masked_scores, rows_per_block
from dr4sr.regeneration.source import SequenceSource, SourceData


class SelfGenerated(SequenceSource):
    """Each next item is one of the model's `best`: with chance `local` among the user's own.

    Writing stops once none of the user's unwritten items ranks within `fidelity`.
    """

    needs = ("model",)

    def __init__(
        self, data: SourceData, best: Count = 20, local: Share = 0.7, fidelity: Count = 20
    ) -> None:
        assert data.model is not None
        self.originals, self.model = data.originals, data.model
        self.best, self.local, self.fidelity = min(best, data.item_count), local, fidelity

    def draw(self, rng: np.random.Generator) -> UserSequences:
        whole = self.originals.sequences
        written = Sequences(whole.items.copy(), whole.offsets)
        starts, size = whole.offsets[:-1], rows_per_block(self.model.item_count)
        lengths = rng.integers(1, whole.lengths)
        given, active = lengths.copy(), np.arange(len(whole))
        while len(active):
            going_on = []
            for part in np.split(active, range(size, len(active), size)):
                prefixes = written.cut(starts[part], lengths[part])
                faithful, items = self._step(prefixes, whole.take(part), rng)
                # An item that led the model astray is taken back.
                lengths[part] -= ~faithful & (lengths[part] > given[part])
                more = faithful & (lengths[part] < whole.lengths[part])
                written.items[(starts[part] + lengths[part])[more]] = items[more]
                lengths[part] += more
                going_on.append(part[more])
            active = np.concatenate(going_on)
        return self.originals.changed(written.cut(starts, lengths)).take(
            np.flatnonzero(lengths > given)
        )

    @torch.no_grad()
    def _step(
        self, prefixes: Sequences, real: Sequences, rng: np.random.Generator
    ) -> tuple[Ints, Ints]:
        """Whether each prefix is still faithful, and its next item."""
        # A model that reads times gets NaN, as in any made-up sequence.
        queries = self.model.encode(replace(prefixes, times=prefixes.known_times))
        scores = masked_scores(self.model, queries, prefixes)
        items = torch.zeros(len(real), int(real.lengths.max()), dtype=torch.int64)
        cells = torch.from_numpy(real.owners), torch.from_numpy(real.positions)
        items[cells], own = torch.from_numpy(real.items), torch.full(items.shape, -torch.inf)
        own[cells] = scores.gather(1, items)[cells]
        top, top_items = scores.topk(min(max(self.best, self.fidelity), scores.shape[1]))
        faithful = (own.amax(1) >= top[:, : self.fidelity][:, -1]) & own.amax(1).isfinite()
        local = torch.from_numpy(rng.random(len(real)) < self.local)
        drawn = _sample(own, items, rng), _sample(top[:, : self.best], top_items, rng)
        return faithful.numpy(), torch.where(local, *drawn).numpy()


def _sample(logits: Tensor, items: Tensor, rng: np.random.Generator) -> Tensor:
    noisy = logits + torch.from_numpy(rng.gumbel(size=logits.shape))
    return items.gather(1, noisy.argmax(1, keepdim=True))[:, 0]
