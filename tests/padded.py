"""Slow references on padded batches, from stock torch modules that borrow our parameters."""

import torch
from torch import nn
from torch.func import functional_call
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.utils.rnn import pad_sequence

_SHARED = {
    "self_attn.in_proj_": "attention.project.",
    "self_attn.out_proj.": "attention.output.",
    "linear1.": "feed_forward.expand.",
    "linear2.": "feed_forward.contract.",
    "norm1.": "residual.norm.",
}
_ENCODER = _SHARED | {"norm2.": "feed_forward.residual.norm."}
_DECODER = _SHARED | {
    "multihead_attn.out_proj.": "cross.output.",
    "norm2.": "cross_residual.norm.",
    "norm3.": "feed_forward.residual.norm.",
}


def scrambled(module):
    """In double precision, with parameters large enough for every one of them to matter."""
    torch.manual_seed(0)
    with torch.no_grad():
        for name, parameter in module.double().named_parameters():
            parameter.normal_(1.0 if name.endswith("norm.weight") else 0.0, 0.4)
    return module


def pad(rows):
    """A list of [length, d] to [n, longest, d], and where the padding is."""
    absent = pad_sequence([torch.zeros(len(one), dtype=torch.bool) for one in rows], True, True)
    return pad_sequence(list(rows), batch_first=True), absent


def _future(length):
    return torch.ones(length, length, dtype=torch.bool).triu(1)


def _layer(kind, names, block, heads, *inputs, **masks):
    ours = dict(block.named_parameters())
    borrowed = {}
    for end in ("weight", "bias"):
        borrowed |= {stock + end: ours[name + end] for stock, name in names.items()}
        if kind is nn.TransformerDecoderLayer:
            parts = [ours[f"cross.query.{end}"], ours[f"cross.key_value.{end}"]]
            borrowed[f"multihead_attn.in_proj_{end}"] = torch.cat(parts)
    hidden, width = borrowed["linear1.weight"].shape
    layer = kind(width, heads, hidden, 0.0, "gelu", 1e-12, batch_first=True)
    with sdpa_kernel(SDPBackend.MATH):
        return functional_call(layer, borrowed, inputs, masks, strict=True)


def encode(transformer, heads, x, absent, causal):
    masks = {"src_mask": _future(x.shape[1]) if causal else None, "src_key_padding_mask": absent}
    for block in transformer.blocks:
        x = _layer(nn.TransformerEncoderLayer, _ENCODER, block, heads, x, **masks)
    return x


def _placed(network, lists):
    return pad([network.items.weight[one] + network.positions.weight[: len(one)] for one in lists])


def memories(network, sources):
    """A regenerator's [n, longest, K, width] memories of some lists, and where the padding is."""
    x, absent = _placed(network, [[*one, network.end] for one in sources])
    states = encode(network.encoder, network.config.heads, x, absent, causal=False)
    return network.to_memories(states).unflatten(2, (network.config.memories, -1)), absent


def promoter_logits(network, patterns):
    x, absent = _placed(network, patterns)
    states = encode(network.promoter.encoder, network.config.heads, x, absent, causal=False)
    return network.promoter.head((states * ~absent[..., None]).sum(1) / (~absent).sum(1)[:, None])


def next_token_logits(network, written, memory, absent):
    """[n, longest + 1, items + 1]: after the start token and each written item."""
    x, _ = _placed(network, [[network.start, *one] for one in written])
    masks = {"tgt_mask": _future(x.shape[1]), "memory_key_padding_mask": absent}
    for block in network.decoder:
        heads = network.config.heads
        x = _layer(nn.TransformerDecoderLayer, _DECODER, block, heads, x, memory, **masks)
    return x @ network.items.weight[: network.start].T


def assert_same_function(ours, reference, inputs, second=True):
    """Equal values, equal gradients and, along one random direction, equal second derivatives."""
    generator = torch.Generator().manual_seed(0)
    mix, *direction = (
        torch.randn(one.shape, dtype=one.dtype, generator=generator) for one in (ours, *inputs)
    )

    def derivatives(values, twice):
        slopes = torch.autograd.grad(
            (values * mix).sum(), inputs, None, True, twice, materialize_grads=True
        )
        if not twice:
            return slopes
        along = sum((slope * one).sum() for slope, one in zip(slopes, direction, strict=True))
        return torch.autograd.grad(along, inputs, retain_graph=True, materialize_grads=True)

    torch.testing.assert_close(ours, reference, rtol=1e-6, atol=1e-6)
    for twice in (False, True) if second else (False,):
        found, expected = derivatives(ours, twice), derivatives(reference, twice)
        assert any(one.abs().max() > 1e-3 for one in expected)
        torch.testing.assert_close(found, expected, rtol=1e-5, atol=1e-5)
