"""The transcriber's residual block, and what makes it quick on a CPU."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..weights import quick_dtype
from .rolls import PITCHES


class RollBlock(nn.Module):
    """A residual block on (batch, pitch, time, width): mix along time, pitch, then width.

    The pitch mixing is a convolution as tall as the roll, one kernel a channel. One layer can so
    relate a note to its harmonics, its octaves, or everything above it, alike in every key.
    Inside, there are `hidden` channels, by default as many as outside.
    """

    def __init__(self, width: int, dilation: int, pitches: int = PITCHES, hidden: int = 0) -> None:
        super().__init__()
        hidden = hidden or width
        self.dilation = dilation
        self.norm = nn.LayerNorm(width)
        self.along_time = nn.Linear(3 * width, hidden)  # three taps, run as a convolution
        self.along_pitch = nn.Parameter(_interval_kernels(hidden, pitches))
        self.expand = nn.Linear(2 * hidden, 2 * hidden)
        self.out = nn.Linear(hidden, width)
        nn.init.zeros_(self.out.weight)

    def forward(self, x: Tensor) -> Tensor:
        return x + pointwise(self.out, self.gated(*self.mixed(x)))

    def mixed(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """`x` mixed along time; and that mixed along pitch, as (cells, hidden)."""
        taps = self.along_time.weight.unflatten(1, (3, -1)).transpose(1, 2)
        h = functional.gelu(_convolve(self.norm(x), taps, self.along_time.bias, self.dilation))
        # Entry (q, p) is the kernel at the interval p - q.
        matrix = self.along_pitch.to(h.dtype).unfold(1, x.shape[1], 1).flip(1)
        # (width, batch, pitch, time). Torch is quickest at transposing a plain matrix.
        by_channel = h.flatten(0, 2).T.contiguous().unflatten(1, h.shape[:3])
        return h, (matrix[:, None] @ by_channel).flatten(1).T

    def gated(self, h: Tensor, mixed: Tensor) -> Tensor:
        # Values and gates are made apart, as arithmetic on every other stretch of memory is slow.
        halves = zip(self.expand.weight.chunk(2), self.expand.bias.chunk(2), strict=True)
        value, gate = (_of_both(h, mixed, weight, bias) for weight, bias in halves)
        return functional.silu(gate, inplace=True).mul_(value)


def _of_both(h: Tensor, mixed: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """A linear layer on `h` and the transposed `mixed` side by side, which are never copied."""
    own, other = weight.chunk(2, dim=1)
    out = _convolve(h, own[..., None], bias).flatten(0, 2)
    return out.addmm_(mixed, other.T.to(out.dtype)).view_as(h)


def pointwise(layer: nn.Linear, x: Tensor) -> Tensor:
    """`layer(x)` for (batch, pitch, time, width), in half the time on AMD's CPUs."""
    return _convolve(x, layer.weight[..., None], layer.bias)


def _convolve(x: Tensor, taps: Tensor, bias: Tensor, gap: int = 2) -> Tensor:
    """Along the time of (batch, pitch, time, width). `taps` is (out, in, taps), `gap` apart.

    A gap means nothing to a single tap, but keeps torch from handing it to a matrix product.
    """
    padding = gap * (taps.shape[-1] // 2)
    x = functional.conv2d(x.permute(0, 3, 1, 2), taps[:, :, None], bias, 1, (0, padding), (1, gap))
    return x.permute(0, 2, 3, 1)


def half_precision(device: torch.device) -> torch.autocast:
    """Inside this, products are in bfloat16 if `device` is a CPU with instructions for that.

    Other CPUs would emulate it slowly, and on a GPU these small networks are not the wait.
    """
    is_faster = device.type == "cpu" and quick_dtype(device) == torch.bfloat16
    return torch.autocast("cpu", torch.bfloat16, enabled=is_faster)


def _interval_kernels(width: int, pitches: int) -> Tensor:
    """(width, intervals): each channel starts out looking at one musically useful relation."""
    interval = torch.arange(1 - pitches, pitches)
    relations = [interval == step for step in (1, 2, 7, 12, 19, 24, 36)]
    relations += [(interval > 0) * 0.1, ((interval > 0) & (interval % 12 == 0)) * 0.5]
    upward = torch.stack([relation.float() for relation in relations])
    kernels = torch.cat([upward, upward.flip(1)])
    return kernels[torch.arange(width) % len(kernels)]


def fold_time(x: Tensor, frames: int) -> Tensor:
    """(batch, channels, pitch, time) -> (batch, pitch, time / frames, channels * frames)."""
    return x.unflatten(3, (-1, frames)).permute(0, 2, 3, 1, 4).flatten(3)


def unfold_time(x: Tensor, frames: int) -> Tensor:
    """The inverse of `fold_time`."""
    return x.unflatten(3, (-1, frames)).permute(0, 3, 1, 2, 4).flatten(3)
