"""Greedy decoding of every memory of every source, batched, with cached keys and values."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from dr4sr.config.schema import DecodingConfig
from dr4sr.data.batch import Batch
from dr4sr.data.provenance import UserSequences
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.data.windows import chunk_bounds
from dr4sr.evaluation.scorer import rows_per_block
from dr4sr.nn.blocks import DecoderBlock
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
            outputs = _greedy(network, sources.take(members), torch.from_numpy(free))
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
def _greedy(network: Regenerator, sources: Sequences, free: Tensor) -> Sequences:
    """`free[step, output]` says whether that step may choose outside the source."""
    device, count = network.items.weight.device, network.config.memories
    batch = Batch(with_token(sources, network.end, at_start=False), device=device)
    table, free = network.table(), free.to(device)
    memory = batch.pad(network.memories(table(batch.items), batch)).transpose(1, 2).flatten(0, 1)
    candidates = batch.pad(batch.items).repeat_interleave(count, 0)
    absent = ~batch.pad(torch.ones_like(batch.items, dtype=torch.bool)).repeat_interleave(count, 0)
    bias = torch.zeros(absent.shape, device=device).masked_fill(absent, -torch.inf)
    blocks = [block for block in network.decoder if isinstance(block, DecoderBlock)]
    crosses = [block.cross.key_value(memory) for block in blocks]
    pasts = [cross[:, :0] for cross in crosses]

    written = torch.full((len(memory), len(free)), network.end, device=device)
    active = torch.arange(len(memory), device=device)
    tokens = torch.full_like(active, network.start)
    closed = bias.clone()
    for step in range(len(free)):
        x = table(tokens) + network.positions.weight[min(step, len(network.positions.weight) - 1)]
        for layer, block in enumerate(blocks):
            x, pasts[layer] = block.step(x, pasts[layer], crosses[layer], bias)
        scores = (table(candidates) * x[:, None]).sum(2) + closed
        tokens = candidates.gather(1, scores.argmax(1, keepdim=True))[:, 0]
        generalized = free[step, active].nonzero()[:, 0]
        for rows in (
            generalized.split(rows_per_block(network.end, x.is_cpu)) if len(generalized) else ()
        ):
            scores = x[rows] @ table.vectors[: network.start].T
            tokens[rows] = _argmax(scores.scatter_(1, written[active[rows], :step], -torch.inf))
        written[active, step] = tokens
        closed = closed.masked_fill(candidates == tokens[:, None], -torch.inf)
        unfinished = (tokens != network.end).nonzero()[:, 0]
        if not len(unfinished):
            break
        if len(unfinished) < len(active):
            active, tokens, candidates, bias, closed = (
                state.index_select(0, unfinished)
                for state in (active, tokens, candidates, bias, closed)
            )
            crosses, pasts = (
                [c.index_select(0, unfinished) for c in state] for state in (crosses, pasts)
            )
    real = (written != network.end).cpu()
    return Sequences.from_lengths(written.cpu()[real].numpy(), real.sum(1).numpy())


def _argmax(scores: Tensor) -> Tensor:
    # NumPy's argmax is vectorised, and torch's on a CPU is not.
    return torch.from_numpy(scores.numpy().argmax(1)) if scores.is_cpu else scores.argmax(1)
