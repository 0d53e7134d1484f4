"""The fair baseline: what a good engineer would write from stock torch modules.

Batches are grouped by length and cut to their longest, training runs in our precision with fused
Adam, the losses score only the items that they need, and decoding is batched and cached.
"""

import numpy as np
import torch
import torch.nn.functional as F
from harness import Facts, serve, timed
from plain_models import LENGTH, MEMORIES, PlainRegenerator, PlainSASRec, borrow
from safetensors.torch import load_file
from torch import Tensor
from toys import CONFIG, SOURCES, TOYS, patterns_and_pairs

from dr4sr.data.batch import to_device
from dr4sr.data.sequences import Sequences
from dr4sr.evaluation.metrics import MISS, summarise
from dr4sr.regenerator.network import with_token
from dr4sr.training.devices import autocast

ITEMS, BATCH = len(TOYS.items), 256


def padded(sequences: Sequences) -> tuple[Tensor, Tensor]:
    """The items, and which of them are real. Padding repeats the first item."""
    length = sequences.lengths.max()
    items = np.repeat(sequences.items[sequences.offsets[:-1], None], length, axis=1)
    items[sequences.owners, sequences.positions] = sequences.items
    return torch.from_numpy(items), torch.from_numpy(np.arange(length) < sequences.lengths[:, None])


def by_length(real: Tensor, size: int = BATCH) -> list[tuple[Tensor, slice]]:
    """Rows of similar lengths, and the columns that they use, in random order."""
    lengths = real.sum(1)
    groups = (lengths + torch.rand(len(lengths))).argsort().split(size)
    return [(groups[i], slice(int(lengths[groups[i]].max()))) for i in torch.randperm(len(groups))]


def precision(device: str = "cpu"):
    return autocast(CONFIG.training.precision, torch.device(device))


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def epoch(epochs: int, samples: int = 0, device: str = "cpu") -> Facts:
    """The binary loss or, with `samples`, a softmax over that many shared negatives."""
    torch.manual_seed(0)
    model = PlainSASRec(ITEMS).to(device)
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, fused=True)
    whole, real = padded(TOYS.train.tail(LENGTH + 1))

    def one_epoch() -> None:
        for cells in by_length(real):
            # As indices, since a mask would make a GPU wait.
            arrays = whole[cells].numpy(), real[cells][:, 1:].nonzero().T.numpy()
            items, cells = to_device(arrays, torch.device(device))
            asked = cells[0], cells[1]
            with precision(device):
                states, targets = model(items[:, :-1])[asked], items[:, 1:][asked]
                drawn = torch.randint(ITEMS, (samples or len(states),), device=device)
                wanted, others = model.items(torch.cat([targets, drawn])).split(
                    [len(states), len(drawn)]
                )
                positive = (states * wanted).sum(1)
                if samples:
                    rest = (states @ others.T).logsumexp(1).float() + np.log(ITEMS / samples)
                    losses = F.softplus(rest - positive)
                else:
                    losses = F.softplus(-positive) + F.softplus((states * others).sum(1))
            descend(optimizer, losses.mean())
        losses.cpu()  # Waits for a GPU.

    seconds, _ = timed(one_epoch, epochs)
    return {"seconds": seconds, "quality": _ranking(model.cpu(), 1)["quality"]}


@torch.no_grad()
def _ranking(model: PlainSASRec, repeats: int) -> Facts:
    histories, targets = TOYS.validation.histories, torch.from_numpy(TOYS.validation.targets)
    (items, real), (seen, ever) = padded(histories.tail(LENGTH)), padded(histories)
    last, _ = real.sum(1) - 1, model.eval()

    def rank() -> Tensor:
        found = torch.empty(len(items), dtype=torch.int64)
        for users, columns in by_length(ever):
            queries = model(items[users, columns])[torch.arange(len(users)), last[users]]
            scores = (queries @ model.items.weight.T).scatter_(1, seen[users, columns], -torch.inf)
            found[users] = scores.ge_(scores.gather(1, targets[users, None])).sum(1).long()
        return found.masked_fill(found > 20, MISS)

    seconds, ranks = timed(rank, repeats)
    return {"seconds": seconds, "quality": summarise(ranks.numpy())["ndcg@20"]}


def evaluate(weights: str) -> Facts:
    model = PlainSASRec(ITEMS)
    borrow(model, load_file(weights))
    return _ranking(model, 5)


def pretrain() -> Facts:
    torch.manual_seed(0)
    network, (patterns, (source_of, pattern_of)) = PlainRegenerator(ITEMS), patterns_and_pairs()
    optimizer = torch.optim.Adam(network.parameters(), 1e-3, (0.9, 0.98), fused=True)
    sources, present = padded(with_token(SOURCES, network.end, False).take(source_of))
    written, real = padded(with_token(patterns, network.start, True).take(pattern_of))
    wanted = padded(with_token(patterns, network.end, False).take(pattern_of))[0]

    def one_epoch() -> float:
        losses = []
        for step, cells in enumerate(by_length(present)):
            source, absent = sources[cells], ~present[cells]
            cells = cells[0], slice(int(real[cells[0]].sum(1).max()))
            inputs, asked = written[cells], real[cells]
            with precision():
                mixture = network.mixture(inputs[:, 1:], asked[:, 1:], max(0.995**step, 0.1))
                memory = torch.einsum("nlkd,nk->nld", network.memories(source, absent), mixture)
                logits = network.states(inputs, memory, absent) @ network.items(source).mT
            places = (wanted[cells][:, :, None] == source[:, None]).int().argmax(2)
            logits = logits.float().masked_fill(absent[:, None], -torch.inf)
            entropies = [
                -(p * (p + 1e-12).log()).sum(-1).mean() for p in (mixture, mixture.mean(0))
            ]
            loss = F.cross_entropy(logits[asked], places[asked]) + entropies[0] - entropies[1]
            descend(optimizer, loss)
            losses.append(float(loss.detach()))
        return float(np.mean(losses))

    seconds, loss = timed(one_epoch)
    return {"seconds": seconds, "quality": loss}


@torch.no_grad()
def decode(weights: str) -> Facts:
    network = PlainRegenerator(ITEMS).eval()
    borrow(network, load_file(weights))
    sources, present = padded(with_token(SOURCES, network.end, False))

    def write(source: Tensor, real: Tensor) -> Tensor:
        memory = network.memories(source, ~real).transpose(1, 2).flatten(0, 1)
        source, real = (x.repeat_interleave(MEMORIES, 0) for x in (source, real))
        caches, active = network.caches(memory), torch.arange(len(source))
        written = torch.full((len(source), 25), network.end)
        tokens = torch.full_like(active, network.start)
        for step in range(25):
            states, earlier = network.step(tokens, step, caches, real), written[active, :step]
            if step < 2:
                closed = ~real | (source[:, :, None] == earlier[:, None]).any(2)
                scores = (network.items(source) @ states[:, :, None])[:, :, 0]
                tokens = source.gather(1, scores.masked_fill(closed, -torch.inf).argmax(1, True))[
                    :, 0
                ]
            else:
                parts = zip(states.split(BATCH), earlier.split(BATCH), strict=True)
                logits = (network.logits(x).scatter_(1, old, -torch.inf) for x, old in parts)
                tokens = torch.cat([torch.from_numpy(x.numpy().argmax(1)) for x in logits])
            written[active, step], going = tokens, tokens != network.end
            if not going.any():
                break
            if not going.all():
                active, tokens, source, real = (x[going] for x in (active, tokens, source, real))
                caches = [[x[going] for x in cache] for cache in caches]
        return written.unflatten(0, (-1, MEMORIES))

    def write_all() -> Tensor:
        outputs = torch.empty(len(sources), MEMORIES, 25, dtype=torch.int64)
        for cells in by_length(present):
            outputs[cells[0]] = write(sources[cells], present[cells])
        return outputs.flatten(0, 1)

    seconds, outputs = timed(write_all, 3)
    lists = [[item for item in row if item != network.end] for row in outputs.tolist()]
    return {"seconds": seconds, "output": lists}


if __name__ == "__main__":
    serve(epoch, evaluate, pretrain, decode)
