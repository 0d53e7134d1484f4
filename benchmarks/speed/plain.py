"""The plain baseline: padded batches, catalogue-wide logits, one sequence decoded at a time.

It has no handicap beyond those. Data is padded once beforehand, Adam is fused, the binary loss
looks up only its two items, patterns are padded to 5 and not 50, and a source is encoded once.
"""

import numpy as np
import torch
import torch.nn.functional as F
from harness import Facts, serve, timed
from plain_models import LENGTH, MEMORIES, PlainRegenerator, PlainSASRec, borrow
from safetensors.torch import load_file
from torch import Tensor
from toys import SAMPLE, SAMPLED_STEPS, SOURCES, TOYS, patterns_and_pairs

from dr4sr.data.sequences import Sequences
from dr4sr.evaluation.metrics import MISS, summarise
from dr4sr.regenerator.network import with_token

ITEMS, BATCH = len(TOYS.items), 256


def padded(sequences: Sequences, length: int) -> tuple[Tensor, Tensor]:
    """The items, and which of them are real. Padding repeats the first item."""
    items = np.repeat(sequences.items[sequences.offsets[:-1], None], length, axis=1)
    items[sequences.owners, sequences.positions] = sequences.items
    return torch.from_numpy(items), torch.from_numpy(np.arange(length) < sequences.lengths[:, None])


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def epoch(epochs: int) -> Facts:
    torch.manual_seed(0)
    model = PlainSASRec(ITEMS)
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, fused=True)
    whole, real = padded(TOYS.train.tail(LENGTH + 1), LENGTH + 1)

    def one_epoch() -> None:
        for users in torch.randperm(len(whole)).split(BATCH):
            items, asked = whole[users], real[users, 1:]
            negatives = torch.randint(ITEMS, asked.shape)
            while (clash := (negatives[:, :, None] == items[:, None]).any(2) & asked).any():
                negatives[clash] = torch.randint(ITEMS, (int(clash.sum()),))
            states = model(items[:, :-1])
            positive = (states * model.items(items[:, 1:])).sum(2)
            negative = (states * model.items(negatives)).sum(2)
            descend(optimizer, (F.softplus(-positive) + F.softplus(negative))[asked].mean())

    seconds, _ = timed(one_epoch, epochs)
    return {"seconds": seconds, "quality": _ranking(model, 1)["quality"]}


@torch.no_grad()
def _ranking(model: PlainSASRec, repeats: int) -> Facts:
    histories, targets = TOYS.validation.histories, torch.from_numpy(TOYS.validation.targets)
    items, real = padded(histories.tail(LENGTH), LENGTH)
    seen, last = padded(histories, histories.lengths.max())[0], real.sum(1) - 1

    def rank() -> Tensor:
        found = []
        for users in torch.arange(len(items)).split(BATCH):
            queries = model.eval()(items[users])[torch.arange(len(users)), last[users]]
            scores = (queries @ model.items.weight.T).scatter_(1, seen[users], -torch.inf)
            hits = scores.topk(20).indices == targets[users, None]
            found.append(torch.where(hits.any(1), hits.int().argmax(1) + 1, MISS))
        return torch.cat(found)

    seconds, ranks = timed(rank, repeats)
    return {"seconds": seconds, "quality": summarise(ranks.numpy())["ndcg@20"]}


def evaluate(weights: str) -> Facts:
    model = PlainSASRec(ITEMS)
    borrow(model, load_file(weights))
    return _ranking(model, 3)


def pretrain() -> Facts:
    torch.manual_seed(0)
    network, (patterns, (source_of, pattern_of)) = PlainRegenerator(ITEMS), patterns_and_pairs()
    optimizer = torch.optim.Adam(network.parameters(), 1e-3, (0.9, 0.98), fused=True)
    sources, present = padded(with_token(SOURCES, network.end, False).take(source_of), LENGTH + 1)
    written, real = padded(with_token(patterns, network.start, True).take(pattern_of), 6)
    wanted = padded(with_token(patterns, network.end, False).take(pattern_of), 6)[0]

    batches = torch.randperm(len(sources)).split(BATCH)

    def first_steps() -> float:
        losses = []
        for step, rows in enumerate(batches[:SAMPLED_STEPS]):
            mixture = network.mixture(written[rows, 1:], real[rows, 1:], 0.995**step)
            memories = network.memories(sources[rows], ~present[rows])
            memory = torch.einsum("nlkd,nk->nld", memories, mixture)
            logits = network.logits(network.states(written[rows], memory, ~present[rows]))
            closed = torch.full((len(rows), network.start), -torch.inf).scatter(1, sources[rows], 0)
            loss = F.cross_entropy((logits + closed[:, None])[real[rows]], wanted[rows][real[rows]])
            entropies = [
                -(p * (p + 1e-12).log()).sum(-1).mean() for p in (mixture, mixture.mean(0))
            ]
            loss = loss + entropies[0] - entropies[1]
            descend(optimizer, loss)
            losses.append(float(loss.detach()))
        return float(np.mean(losses))

    seconds, loss = timed(first_steps)
    return {"seconds": seconds * len(batches) / SAMPLED_STEPS, "quality": loss}


@torch.no_grad()
def decode(weights: str) -> Facts:
    network = PlainRegenerator(ITEMS).eval()
    borrow(network, load_file(weights))

    def write(source: Tensor, memory: Tensor) -> list[int]:
        tokens = [network.start]
        while len(tokens) <= 25:
            logits = network.logits(network.states(torch.tensor([tokens]), memory, None)[0, -1])
            if len(tokens) <= 2:
                logits += torch.full_like(logits, -torch.inf).index_fill(0, source[0], 0)
            logits[tokens[1:]] = -torch.inf
            if (token := int(logits.argmax())) == network.end:
                break
            tokens.append(token)
        return tokens[1:]

    def write_sample() -> list[list[int]]:
        outputs = []
        for index in SAMPLE:
            source = torch.tensor([[*SOURCES[index], network.end]])
            memories = network.memories(source, None)
            outputs += [write(source, memories[:, :, k]) for k in range(MEMORIES)]
        return outputs

    seconds, outputs = timed(write_sample, 3)
    return {"seconds": seconds * len(SOURCES) / len(SAMPLE), "output": outputs}


if __name__ == "__main__":
    serve(epoch, evaluate, pretrain, decode)
