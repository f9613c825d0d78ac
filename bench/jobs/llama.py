"""A small Llama-style model with random weights, built from operators that repeat bit for bit."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class Shape:
    layers: int
    width: int
    heads: int
    hidden: int
    vocabulary: int
    context: int
    training_batch: int

    @property
    def head_width(self) -> int:
        return self.width // self.heads


FULL = Shape(layers=12, width=1024, heads=16, hidden=2816, vocabulary=8192, context=512, training_batch=32)
TINY = Shape(layers=2, width=32, heads=2, hidden=64, vocabulary=64, context=16, training_batch=2)
DTYPE = torch.bfloat16


class RmsNorm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width, dtype=DTYPE))

    def forward(self, x: Tensor) -> Tensor:
        wide = x.float()
        return self.weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-5)).to(DTYPE)


@dataclass(frozen=True)
class Rotation:
    cos: Tensor
    sin: Tensor

    def apply(self, x: Tensor) -> Tensor:
        low, high = x.chunk(2, dim=-1)
        return x * self.cos + torch.cat((-high, low), dim=-1) * self.sin


@dataclass(frozen=True)
class LayerCache:
    """A full context of keys and values. Decoding rewrites the last position, so that steps can repeat."""

    keys: Tensor
    values: Tensor

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        self.keys[:, :, -1:] = key
        self.values[:, :, -1:] = value
        return functional.scaled_dot_product_attention(query, self.keys, self.values)


@dataclass(frozen=True)
class CausalMask:
    bias: Tensor

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        # Spelled out, because the fused kernels' backward pass adds with atomics, in no fixed order.
        scores = (query * query.shape[-1] ** -0.5) @ key.transpose(-1, -2) + self.bias
        attended: Tensor = scores.softmax(-1) @ value
        return attended


def _linear(inputs: int, outputs: int) -> nn.Linear:
    return nn.Linear(inputs, outputs, bias=False, dtype=DTYPE)


class Block(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.heads = shape.heads
        self.attention_norm, self.feed_forward_norm = RmsNorm(shape.width), RmsNorm(shape.width)
        self.query, self.key, self.value, self.output = (_linear(shape.width, shape.width) for _ in range(4))
        self.gate, self.up = _linear(shape.width, shape.hidden), _linear(shape.width, shape.hidden)
        self.down = _linear(shape.hidden, shape.width)

    def forward(self, x: Tensor, rotation: Rotation, context: LayerCache | CausalMask) -> Tensor:
        x = x + self.attention(self.attention_norm(x), rotation, context)
        return x + self.feed_forward(self.feed_forward_norm(x))

    def attention(self, x: Tensor, rotation: Rotation, context: LayerCache | CausalMask) -> Tensor:
        query, key, value = (
            project(x).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        attended = context.attend(rotation.apply(query), rotation.apply(key), value)
        projected: Tensor = self.output(attended.transpose(1, 2).flatten(2))
        return projected

    def feed_forward(self, x: Tensor) -> Tensor:
        projected: Tensor = self.down(functional.silu(self.gate(x)) * self.up(x))
        return projected


class Llama(nn.Module):
    def __init__(self, shape: Shape, device: torch.device) -> None:
        super().__init__()
        self.shape, self.device = shape, device
        with device:
            # Frozen, because an embedding's backward pass may add with atomics too.
            self.embedding = nn.Embedding(shape.vocabulary, shape.width, dtype=DTYPE).requires_grad_(False)
            self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.layers))
            self.norm = RmsNorm(shape.width)
            self.head = _linear(shape.width, shape.vocabulary)
            rates = 10000.0 ** (-torch.arange(0, shape.head_width, 2) / shape.head_width)
            angles = (torch.arange(shape.context)[:, None] * rates).repeat(1, 2)
            self.mask = CausalMask(torch.full((shape.context,) * 2, -torch.inf).triu(1).to(DTYPE))
        self.all_positions = Rotation(angles.cos().to(DTYPE), angles.sin().to(DTYPE))
        self.last_position = Rotation(self.all_positions.cos[-1:], self.all_positions.sin[-1:])

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.embedding(tokens)
        for block in self.blocks:
            x = block(x, self.all_positions, self.mask)
        return self.logits(x)

    def decode(self, token: Tensor, cache: list[LayerCache]) -> Tensor:
        """The hidden state after one more token."""
        x: Tensor = self.embedding(token)
        for block, layer_cache in zip(self.blocks, cache, strict=True):
            x = block(x, self.last_position, layer_cache)
        return x

    def logits(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self.head(self.norm(hidden))
        return logits

    def random_tokens(self, *size: int) -> Tensor:
        return torch.randint(self.shape.vocabulary, size, device=self.device)

    def random_cache(self) -> list[LayerCache]:
        size = (2, 1, self.shape.heads, self.shape.context, self.shape.head_width)
        return [LayerCache(*torch.randn(size, dtype=DTYPE, device=self.device)) for _ in self.blocks]
