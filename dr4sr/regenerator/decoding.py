"""Greedy decoding of every memory of every source, batched, with cached keys and values."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dr4sr.config.schema import DecodingConfig
from dr4sr.data.batch import Batch
from dr4sr.data.provenance import UserSequences
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.data.windows import chunk_bounds
from dr4sr.evaluation.scorer import rows_per_block
from dr4sr.nn.blocks import Cache, DecoderBlock
from dr4sr.nn.sparse_pairs import SparsePairs
from dr4sr.progress import progress
from dr4sr.ranks import shared_map
from dr4sr.regenerator.network import Regenerator, with_token

_RESTRICTED_STEPS = 2
_ROWS_PER_CHUNK = 1024


def decode(
    network: Regenerator, sources: Sequences, config: DecodingConfig, seed: int
) -> Sequences:
    """K outputs for each source in turn: output `s * K + k` is source `s`'s from memory `k`."""
    order = np.argsort(sources.lengths, kind="stable")
    bounds = chunk_bounds(sources.lengths[order] + 1, _ROWS_PER_CHUNK)
    memories = network.config.memories
    with progress("Regenerating", len(sources)) as report:

        def decode_chunk(chunk: tuple[int, int]) -> Sequences:
            rng = np.random.default_rng([seed, chunk[0]])
            members = order[slice(*chunk)]
            free = rng.random((config.max_length, len(members) * memories)) < config.gamma
            free[:_RESTRICTED_STEPS] = False
            outputs = _greedy(network, sources.take(members), free)
            report(int(chunk[1]))
            return outputs

        outputs = Sequences.concatenate(shared_map(decode_chunk, list(pairwise(bounds))))
    return outputs.take((np.argsort(order)[:, None] * memories + np.arange(memories)).ravel())


def distinct_outputs(outputs: Sequences, users: Ints, memories: int) -> UserSequences:
    """The distinct outputs of two or more items, with the first user and memory of each."""
    kept = outputs.first_copies()
    kept = kept[outputs.lengths[kept] >= 2]
    return UserSequences(outputs.take(kept), users[kept // memories], kept % memories)


def distinct_share(outputs: Sequences, memories: int) -> float:
    """The mean share of distinct sequences among a source's K outputs. Equal memories give 1/K."""
    source_first = np.insert(
        outputs.items, outputs.offsets[:-1], np.arange(len(outputs)) // memories
    )
    tagged = Sequences.from_lengths(source_first, outputs.lengths + 1)
    return len(tagged.first_copies()) / len(outputs)


@torch.no_grad()
def _greedy(network: Regenerator, sources: Sequences, free: NDArray[np.bool_]) -> Sequences:
    """`free[step, output]` says whether that step may choose outside the source."""
    device, config = network.items.weight.device, network.config
    sources = with_token(sources, network.end, at_start=False)
    batch, table, (steps, count) = Batch(sources, device=device), network.table(), free.shape
    vectors = table(batch.items)
    # All the sources' rows for the first memory, then for the second, and so on.
    memory = network.memories(vectors, batch).transpose(0, 1).flatten(0, 1)
    blocks = [block for block in network.decoder if isinstance(block, DecoderBlock)]
    crosses = [[x.contiguous() for x in b.cross.key_value(memory).chunk(2, 1)] for b in blocks]
    pasts = memory.new_empty(len(blocks), 2, count * steps, config.width)

    written, active = np.full((count, steps), network.end), np.arange(count)
    tokens = np.full(count, network.start)
    for step in range(steps):
        source, own_memory = np.divmod(active, config.memories)
        starts, lengths = sources.offsets[source], sources.lengths[source]
        own = SparsePairs(active * steps, np.full_like(active, step + 1), config.heads, device)
        across = SparsePairs(starts + own_memory * len(vectors), lengths, config.heads, device)
        last, slots = batch.tensors(tokens, active * steps + step)
        x = table(last) + network.positions.weight[min(step, len(network.positions.weight) - 1)]
        for block, past, cross in zip(blocks, pasts, crosses, strict=True):
            x = block.step(
                x, Cache(past[0], past[1], own), slots, Cache(cross[0], cross[1], across)
            )

        earlier, rows = written[active, :step], np.flatnonzero(free[step, active])
        if len(rows) < len(active):
            scores = SparsePairs(starts, lengths, 1, device).dots(x, vectors).cpu().numpy()
            tokens = _best_of(sources.cut(starts, lengths), scores, earlier)
        if len(rows):
            chosen, hidden = batch.tensors(rows, earlier[rows])
            tokens[rows] = _best_item(x[chosen], table.vectors[: network.start], hidden)
        written[active, step] = tokens
        active, tokens = active[tokens != network.end], tokens[tokens != network.end]
        if not len(active):
            break
    real = written != network.end
    return Sequences.from_lengths(written[real], real.sum(1))


def _best_of(candidates: Sequences, scores: NDArray[Any], earlier: Ints) -> Ints:
    """Each output's first candidate with the top score, among those that it has not written."""
    owners, starts = candidates.owners, candidates.offsets[:-1]
    closed = (earlier[owners] == candidates.items[:, None]).any(1) | np.isnan(scores)
    scores = np.where(closed, -np.inf, scores)
    best = np.flatnonzero(scores == np.maximum.reduceat(scores, starts)[owners])
    return candidates.items[best[np.searchsorted(best, starts)]]


def _best_item(states: Tensor, vectors: Tensor, hidden: Tensor) -> Ints:
    found, size = [], rows_per_block(len(vectors), states.is_cpu)
    for block, own in zip(states.split(size), hidden.split(size), strict=True):
        scores = (block @ vectors.T).scatter_(1, own, -torch.inf)
        # NumPy's argmax is vectorised, and torch's on a CPU is not.
        found.append(scores.numpy().argmax(1) if scores.is_cpu else scores.argmax(1).cpu().numpy())
    return np.concatenate(found)
