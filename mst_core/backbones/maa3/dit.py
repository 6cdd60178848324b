"""The flow's transformer. Layers carry the names that they have in the released checkpoint."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .precision import Linear
from .sizes import count

_TIME_WIDTH = 256
_NORM_EPS = 1e-5


class Words(NamedTuple):
    """A text as one block's attention reads it: see `attend`."""

    keys: Tensor
    values: Tensor
    bias: Tensor | None


class Reading(NamedTuple):
    """All that the model takes from a text. It is the same at every step."""

    pooled: Tensor
    words: list[Words]  # for each block


def timestep(sigma: float) -> int:
    """The model's clock, 0 (noise) to 999: thousandths of 1 - sigma, truncated as in training."""
    # The margin keeps a whole number that rounding left just short, in float32 too.
    return min(999, int(1000 * (1 - sigma) + 1e-3))


def _angles(positions: Tensor, pairs: int) -> Tensor:
    """(n,) -> (n, pairs), at rates that fall geometrically from 1 towards 1 / 10000."""
    steps = torch.arange(pairs, device=positions.device)
    return positions[:, None] * torch.exp(-math.log(10_000) * steps / pairs)


def turns_at(positions: Tensor, head_size: int) -> Tensor:
    """(n,) -> the (n, 1, head_size / 2) that `rotate` takes."""
    angles = _angles(positions, head_size // 2)
    return torch.complex(angles.cos(), angles.sin())[:, None]


def rotate(heads: Tensor, turns: Tensor) -> Tensor:
    """Turn adjacent channel pairs of (batch, frames, heads, size) by (frames, 1, size / 2)."""
    pairs = torch.view_as_complex(heads.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * turns).flatten(-2).type_as(heads)


def attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None) -> Tensor:
    """Fused attention on (batch, tokens, heads, size)."""
    query, key, value = (part.transpose(1, 2) for part in (query, key, value))
    return functional.scaled_dot_product_attention(query, key, value, bias).transpose(1, 2)


def _modulate(x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    return torch.addcmul(shift, x, 1 + scale)


class Attention(nn.Module):
    """Attention over the frames and, with the same rotated query, over the text.

    An adapter joins in through two hooks: a forward hook on `q_rotated` gives it the query,
    (batch, frames, heads, size), and a pre-hook on `wo` adds its result to these two.
    """

    def __init__(self, width: int, heads: int, text_width: int) -> None:
        super().__init__()
        self.heads = heads
        self.wq, self.wk, self.wv, self.wo = (Linear(width, width, bias=False) for _ in range(4))
        self.wk_y, self.wv_y = (Linear(text_width, width, bias=False) for _ in range(2))
        self.gate = nn.Parameter(torch.zeros(heads))
        self.q_rotated = nn.Identity()

    def read(self, text: Tensor, bias: Tensor | None) -> Words:
        dtype = self.wq.weight.dtype
        keys, values = (self._split(layer(text)).to(dtype) for layer in (self.wk_y, self.wv_y))
        return Words(keys, values, None if bias is None else bias.to(dtype))

    def forward(self, x: Tensor, turns: Tensor, words: Words) -> Tensor:
        query = self.q_rotated(rotate(self._split(self.wq(x)), turns))
        heard = attend(query, rotate(self._split(self.wk(x)), turns), self._split(self.wv(x)))
        keys, values = (part.expand(len(x), -1, -1, -1) for part in (words.keys, words.values))
        read = attend(query, keys, values, words.bias)
        return self.wo(torch.addcmul(heard, self.gate.tanh()[:, None], read).flatten(-2))

    def _split(self, tokens: Tensor) -> Tensor:
        return tokens.unflatten(-1, (self.heads, -1))


class FeedForward(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        inner = 256 * math.ceil(8 * width // 3 / 256)
        self.w1, self.w3 = (Linear(width, inner, bias=False) for _ in range(2))
        self.w2 = Linear(inner, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.w2(functional.silu(self.w1(x)) * self.w3(x))


def _modulation(width: int, parts: int) -> nn.Module:
    return nn.Sequential(nn.SiLU(), Linear(width, parts * width))


class Block(nn.Module):
    def __init__(self, width: int, heads: int, text_width: int) -> None:
        super().__init__()
        self.adaLN_modulation = _modulation(width, 6)
        self.attention_norm, self.ffn_norm = (nn.RMSNorm(width, _NORM_EPS) for _ in range(2))
        self.attention_y_norm = nn.RMSNorm(text_width, _NORM_EPS)
        self.attention = Attention(width, heads, text_width)
        self.feed_forward = FeedForward(width)

    def read(self, text: Tensor, bias: Tensor | None) -> Words:
        return self.attention.read(self.attention_y_norm(text), bias)

    def forward(self, x: Tensor, summary: Tensor, turns: Tensor, words: Words) -> Tensor:
        modulation = self.adaLN_modulation(summary).float()
        shift1, scale1, gate1, shift2, scale2, gate2 = modulation.chunk(6, -1)
        normed = _modulate(self.attention_norm(x), shift1, scale1)
        x = x + gate1 * self.attention(normed, turns, words)
        return x + gate2 * self.feed_forward(_modulate(self.ffn_norm(x), shift2, scale2))


class TimeEmbedder(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.mlp = nn.Sequential(nn.Linear(_TIME_WIDTH, width), nn.SiLU(), nn.Linear(width, width))

    def forward(self, timesteps: Tensor) -> Tensor:
        angles = _angles(timesteps, _TIME_WIDTH // 2)
        return self.mlp(torch.cat([angles.cos(), angles.sin()], dim=-1))


class FinalLayer(nn.Module):
    def __init__(self, width: int, channels: int) -> None:
        super().__init__()
        self.adaLN_modulation = _modulation(width, 2)
        self.linear = nn.Linear(width, channels)

    def forward(self, x: Tensor, summary: Tensor) -> Tensor:
        normed = functional.layer_norm(x, x.shape[-1:], eps=1e-6)
        return self.linear(_modulate(normed, *self.adaLN_modulation(summary).float().chunk(2, -1)))


class DiT(nn.Module):
    def __init__(self, channels: int, text_width: int, width: int, heads: int, depth: int) -> None:
        super().__init__()
        self.channels, self.text_width, self.head_size = channels, text_width, width // heads
        self.proj_in = nn.Linear(channels, width)
        self.t_embedder = TimeEmbedder(width)
        self.cap_embedder = nn.Sequential(nn.LayerNorm(text_width), nn.Linear(text_width, width))
        self.blocks = nn.ModuleList(Block(width, heads, text_width) for _ in range(depth))
        self.final_layer = FinalLayer(width, channels)

    @classmethod
    def sized_for(cls, weights: Mapping[str, Tensor]) -> "DiT":
        width, channels = weights["proj_in.weight"].shape
        text_width = len(weights["cap_embedder.0.weight"])
        heads = len(weights["blocks.0.attention.gate"])
        return cls(channels, text_width, width, heads, count(weights, "blocks."))

    def read(self, text: Tensor, shares: Tensor | None = None) -> Reading:
        """`text` is (batch or 1, tokens, text_width).

        `shares`, (tokens,) with a sum of 1, says how much each token counts, in the pooled text
        and in attention; by default all count alike.
        """
        pooled = text.mean(dim=1) if shares is None else shares @ text
        bias = None if shares is None else (shares / shares.max()).log()[None]
        blocks: Any = self.blocks
        return Reading(self.cap_embedder(pooled), [block.read(text, bias) for block in blocks])

    def forward(self, x: Tensor, timesteps: Tensor, text: Tensor | Reading) -> Tensor:
        """The velocity of `x`, (batch, channels, frames), from noise towards data."""
        reading = text if isinstance(text, Reading) else self.read(text)
        summary = (self.t_embedder(timesteps) + reading.pooled)[:, None]
        turns = turns_at(torch.arange(x.shape[-1], device=x.device), self.head_size)
        hidden = self.proj_in(x.mT)
        for block, words in zip(self.blocks, reading.words, strict=True):
            hidden = block(hidden, summary, turns, words)
        return self.final_layer(hidden, summary).mT
