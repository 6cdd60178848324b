"""The block that the transcriber and the flow are both built from."""

import torch
from torch import Tensor, nn
from torch.nn import functional

LOW_PITCH = 24  # C1
PITCHES = 84


class RollBlock(nn.Module):
    """A residual block on (batch, pitch, time, width): mix along time, pitch, then width.

    The pitch mixing is a convolution as tall as the roll, one kernel a channel. One layer can so
    relate a note to its harmonics, its octaves, or everything above it, alike in every key.
    """

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.norm = nn.LayerNorm(width)
        self.along_time = nn.Linear(3 * width, width)  # three taps, run as a convolution
        self.along_pitch = nn.Parameter(_interval_kernels(width))
        self.expand = nn.Linear(2 * width, 2 * width)
        self.out = nn.Linear(width, width)
        nn.init.zeros_(self.out.weight)

    def forward(self, x: Tensor, steer: Tensor | None = None) -> Tensor:
        """`steer`, (batch, 1, time, 2 * width), shifts the values and gates of the last stage."""
        taps = self.along_time.weight.unflatten(1, (3, -1)).transpose(1, 2)[:, :, None]
        h = self.norm(x).permute(0, 3, 1, 2)
        h = functional.conv2d(
            h, taps, self.along_time.bias, padding=(0, self.dilation), dilation=(1, self.dilation)
        )
        h = functional.gelu(h.permute(0, 2, 3, 1))
        # Entry (q, p) is the kernel at the interval p - q.
        matrix = self.along_pitch.unfold(1, PITCHES, 1).flip(1)
        h = self.expand(torch.cat([h, torch.einsum("cqp,bptc->bqtc", matrix, h)], dim=-1))
        value, gate = (h if steer is None else h.add_(steer)).chunk(2, dim=-1)
        return x + self.out(value * functional.silu(gate))


def _interval_kernels(width: int) -> Tensor:
    """(width, intervals): each channel starts out looking at one musically useful relation."""
    interval = torch.arange(1 - PITCHES, PITCHES)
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
