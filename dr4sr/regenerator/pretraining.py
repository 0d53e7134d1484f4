"""Teaching the regenerator to write each pattern from a sequence that holds it."""

import math
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dr4sr.data.batch import Batch, LazyBatches
from dr4sr.data.sequences import Ints, Sequences, spans
from dr4sr.nn.pairs import pairs_across
from dr4sr.nn.rounding import round_rows
from dr4sr.regenerator.network import Regenerator, with_token
from dr4sr.training.task import Task


def _entropy(shares: Tensor) -> Tensor:
    return -(shares * (shares + 1e-12).log()).sum(-1)


class PretrainingTask(Task[Ints]):
    """A batch is the indices of some pairs. Those of one source share its encoding."""

    def __init__(
        self,
        regenerator: Regenerator,
        sources: Sequences,
        patterns: Sequences,
        pairs: tuple[Ints, Ints],
        batch_size: int,
    ) -> None:
        super().__init__()
        self.regenerator, self.patterns, self.batch_size = regenerator, patterns, batch_size
        self.sources = with_token(sources, regenerator.end, at_start=False)
        self.pair_sources, self.pair_patterns = pairs

    def batches(self, rng: np.random.Generator) -> Sequence[Ints]:
        order = np.argsort(rng.permutation(len(self.sources))[self.pair_sources], kind="stable")
        size = self.batch_size
        return LazyBatches(math.ceil(len(order) / size), lambda i: order[i * size : (i + 1) * size])

    def loss(self, batch: Ints) -> Tensor:
        losses, mixture = self.token_losses(batch)
        config = self.regenerator.config
        entropy = config.entropy_weight * _entropy(mixture).mean()
        return losses.mean() + entropy - config.balance_weight * _entropy(mixture.mean(0))

    def token_losses(self, pairs: Ints) -> tuple[Tensor, Tensor]:
        """The cross-entropy of each written token, and each pair's mixture π of the memories."""
        network, device = self.regenerator, self.regenerator.items.weight.device
        distinct, source_of = np.unique(self.pair_sources[pairs], return_inverse=True)
        sources = Batch(self.sources.take(distinct), device=device)
        patterns = Batch(self.patterns.take(self.pair_patterns[pairs]), device=device)
        written = Batch(with_token(patterns.sequences, network.start, at_start=True), device=device)
        read = sources.sequences.take(source_of)
        read_rows = spans(sources.sequences.offsets[source_of], read.lengths)

        vectors = network.table()(torch.cat([sources.items, written.items]))
        source_vectors, written_vectors = vectors.split([len(sources.items), len(written.items)])
        pattern_vectors = written_vectors.index_select(
            0, written.tensor(np.flatnonzero(written.sequences.positions))
        )
        mixture = self._mixture(pattern_vectors, patterns)
        rows = sources.tensor(read_rows)
        memories = network.memories(source_vectors, sources).to(vectors.dtype).flatten(0, 1)
        shares = mixture.index_select(0, sources.tensor(read.owners))
        each = rows[:, None] * mixture.shape[1] + torch.arange(mixture.shape[1], device=device)
        memory = F.embedding_bag(each, memories, mode="sum", per_sample_weights=shares)

        x = network.placed(written_vectors, written.positions)
        states = network.decode(x, written.sequences, memory, read)
        # Only the source's items and the end token compete, and a repeated item counts once.
        keys = read.owners * network.start + read.items
        distinct_keys, first = np.unique(keys, return_index=True)
        allowed = read.keep(np.isin(np.arange(len(keys)), first))
        choices = pairs_across(written.sequences.owners, allowed, 1, device)
        candidates = source_vectors.index_select(0, sources.tensor(read_rows[np.sort(first)]))
        with torch.autocast(device.type, enabled=False):
            normalisers = choices.logsumexp(choices.dots(states, round_rows(candidates)))[: len(x)]
        targets = with_token(patterns.sequences, network.end, at_start=False).items
        wanted = written.sequences.owners * network.start + targets
        target_rows = sources.tensor(read_rows[first[np.searchsorted(distinct_keys, wanted)]])
        positive = (states[: len(x)] * source_vectors.index_select(0, target_rows)).sum(1)
        return normalisers - positive, mixture

    def _mixture(self, vectors: Tensor, patterns: Batch) -> Tensor:
        network, config = self.regenerator, self.regenerator.config
        if network.promoter is None:
            return vectors.new_ones(len(patterns), 1)
        logits = network.promoter(network.placed(vectors, patterns.positions), patterns)
        if not self.training:
            return F.one_hot(logits.argmax(1), config.memories).to(logits.dtype)
        temperature = max(config.temperature_decay**self.step, config.min_temperature)
        return F.gumbel_softmax(logits, tau=temperature)

    @torch.no_grad()
    def memory_shares(self) -> list[float]:
        """The share of some pairs that the trained promoter gives to each memory."""
        batches = self.batches(np.random.default_rng(0))
        mixtures = [self.token_losses(batches[i])[1] for i in range(min(len(batches), 8))]
        return torch.cat(mixtures).mean(0).tolist()
